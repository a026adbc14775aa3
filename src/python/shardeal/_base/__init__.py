"""What every other package uses: errors, arrays, schemas, and keywords as options."""
