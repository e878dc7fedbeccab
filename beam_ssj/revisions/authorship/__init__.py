"""Who wrote each token, after Flöck and Acosta, "WikiWho", WWW 2014."""
