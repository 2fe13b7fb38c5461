"""Is a layer right? And if not, which known mistakes does it make?

Checking
    probes, suites     inputs to try a layer on
    oracle, frame      the right answer, and the conventions around it that a layer may have
    candidate          one layer on one probe, against the oracle
    ladder             the rungs; dropout and lockstep serve the last two
    models             which attention a function computes
    invariants         what any graph layer must do, with no oracle
    conventions        what it does outside the contract, which never fails it
    blame              whose doing an exception is
Diagnosing
    steps, faults      a right layer in steps, and each known mistake as a change to one
    matching           which faults give a layer's outputs
    diagnosis          names them, with a small graph (shrink) and the user's line (lines)
    departure          the first step that is off, where no fault fits
Telling
    findings, result   what was found, as stored and as `check` gives it
    wording            the same in words

classes/ turns a user's nn.Module into a function that all of this can take.
"""
