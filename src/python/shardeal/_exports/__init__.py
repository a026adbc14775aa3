"""What other libraries write: atoms through ASE, and plots through matplotlib."""
