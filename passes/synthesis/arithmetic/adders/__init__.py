"""Lower an arithmetic plan to AND-based adders, for the least T count.

The gates are x, cx, ccx and one scaled rz for each remaining rotation, so a layer maps basis states to basis states.
`and_network` records the gates, `carry_save` adds, `phasing` applies the loss, and `lowering` selects the layout.
"""
