"""The size of each untouched table, for a book that is built without them."""

import store
from tasks import UNTOUCHED, load

if __name__ == "__main__":
    for name, (package, outputs, _) in UNTOUCHED.items():
        if not store.done("sizes", task=name):
            rows, columns = load(name).shape
            sizes = {"rows": rows, "inputs": columns - len(outputs), "outputs": len(outputs)}
            store.append("sizes", task=name, package=package, **sizes)
