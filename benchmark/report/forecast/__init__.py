"""The report of `commodax forecast`: terminal text, page, CSV files and workbook."""
