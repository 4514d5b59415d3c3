# The papers' procedures, read literally. Its switches are under `paper` in the main file.
name: paper
