"""From a layer as a user names it to something that the harness can call.

specs, objects, listing   a spec, from text, from a Python object, or for each layer in a file
loading                   from a spec to an Implementation; source/ runs only what a class needs
implementation            a function in the contract, or else a class's ModuleClass
building/, calling/       the ways in which a class may be built and called
search/                   tries those, and gives a ModuleClass (modules)
stacking, experiments     what else a network must know of a class, and how that is found
behaviour, probe_graph    ways to measure a module, and the graphs to measure it on
memory                    whether a class that works on all pairs of nodes would fit
tracebacks                the user's own line, for messages
"""
