"""The feature's job."""

JOBS = {"decontaminate": "write the input without the documents that hold a test item"}

EXAMPLES = {
    "decontaminate": "--input examples/shards --against examples/quiz.jsonl"
    " --against_text_field question --output clean/ --mirror --removed leaks.tsv",
}
