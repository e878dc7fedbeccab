"""The pages and links of web crawls."""
