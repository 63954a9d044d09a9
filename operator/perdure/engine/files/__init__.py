"""Files: storing and reading their content, and what runs and users may do with them."""
