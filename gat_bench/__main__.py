"""python -m gat_bench VERB"""

from harness.verbs import main

if __name__ == "__main__":
    main()
