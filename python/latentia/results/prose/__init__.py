"""The sentences, numbers and tables that results give to reports."""
