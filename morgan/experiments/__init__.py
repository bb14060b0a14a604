"""`suggest`: choose the next experiments. It builds on `tables`, `core` and `masked`.

| Step | File |
|---|---|
| Read the table and the options | `campaign` |
| Say which experiments can be made, and make some up | `space` |
| Predict their results, by a `MaskedMORGAN` and a Gaussian process together | `forecast`, `process` |
| Value each, and pick a varied batch | `outlook`, `front`, `batch` |
| All of that in order, from Python and from a file | `suggestion`, `sheet` |
"""
