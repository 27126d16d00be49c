"""Files and the terminal: whole-file writes, the saved model, spreadsheets and plugins."""
