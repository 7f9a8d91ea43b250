"""Tables, figures and HTML reports of the scores of a study or of a command."""
