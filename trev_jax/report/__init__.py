"""Result files, plots and the HTML page. Knows nothing of training."""
