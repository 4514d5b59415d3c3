"""All rendering: terminal text, pages, tables and figures."""
