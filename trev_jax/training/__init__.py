"""The one training loop: state, the pmap-ed step, epochs and checkpoints."""
