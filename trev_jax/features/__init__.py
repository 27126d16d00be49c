"""From tables, texts and pictures to what a learner takes."""
