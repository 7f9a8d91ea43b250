rehearses: thesis
