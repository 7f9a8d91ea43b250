"""Tables, figures and the HTML report: views of a study's scores."""
