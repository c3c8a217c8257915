"""What any program needs: errors, safe files, the memory budget."""
