"""`diagnose`, and the learners that it runs. See docs/how-it-works.md."""
