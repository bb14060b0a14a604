"""Files and frames in, an encoded matrix out, and back again. It imports no other part of morgan."""
