"""Reading the fields of rows and records: by name, as text, and with lists and chats marked."""
