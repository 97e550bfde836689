"""SpanChain, our own method: a chain of sentences over all their possible spans."""
