"""From labelled examples to findings and a classifier, and the folder that keeps them."""
