"""What our transforms are built from. docs/developers/steps.md is the guide.

| To | Use |
|---|---|
| Turn rows into batches of about N bytes, and back | batches.py, and own_rows.py for documents |
| Map a function over batches | mapping.py |
| Repartition by a key | shuffle.py |
| Look documents up again | lookup.py |
| Honour timestamps, `group_by` and windows | times.py, groups.py, windows.py |
"""
