//! The rules about switches, subnet managers and cabling.

rules! {
    SWEEP_FAILED "subnet-sweep-failed", "A subnet could not be swept",
        needs Sweep, cause Input, harm None, drains Never, clears Reading,
        "A sweep was asked for, but the local port could not be opened or did not answer. Nothing is known of that subnet's switches.",
        "Fix the cause that the finding gives, or sweep from another node.";
    SILENT "subnet-silent", "Ports did not answer the sweep",
        needs Sweep, cause Input, harm None, drains Never, clears Reading,
        "These ports have a link, but did not answer management datagrams. Their health is unknown, and so is that of anything behind them. A hung host, a very lossy link, or another M_Key does this. It is also raised where another tool's counters stand still while the far end sends.",
        "Sweep again. If they stay silent, check those hosts and switches. If the fabric has an M_Key, give --m-key-file.";
    NO_MANAGER "subnet-no-manager", "No subnet manager is master",
        needs Sweep, cause Manager, harm EndsJobs, drains WhenItLasts, clears Reading,
        "Active ports keep working, but no new or recovered link will come up, and no route will be updated.",
        "Start the subnet manager: opensm, UFM, or a switch's own. Leave the cables alone.";
    TWO_MASTERS "subnet-two-masters", "Several subnet managers are master",
        needs Sweep, cause Manager, harm EndsJobs, drains WhenItLasts, clears Reading,
        "They overwrite each other's LIDs and routes. It happens when their SM_Keys differ, or just after two subnets are joined.",
        "Stop the one that should not run. sminfo LID shows each.";
    DUPLICATE_GUID "subnet-duplicate-guid", "Two devices have one GUID",
        needs Sweep, cause Host, harm EndsJobs, drains AtOnce, clears Reading,
        "The subnet manager cannot tell them apart, and may leave either unrouted. A sweep does not discover what is behind the second one.",
        "Unplug one of the named ports, and give that device a GUID of its own with flint.";
    DUPLICATE_LID "subnet-duplicate-lid", "Two ports have one LID",
        needs Sweep, cause Manager, harm EndsJobs, drains AtOnce, clears Reading,
        "Packets for one go to the other, and counters read at that LID may be either's.",
        "Look for a second subnet manager. Then restart the master with opensm --reassign_lids.";
    DUPLICATE_NAME "subnet-duplicate-name", "Two devices have one name",
        needs Wiring, cause Host, harm EndsJobs, drains AtOnce, clears Reading,
        "Their node descriptions are equal, so a finding or a topology could name the wrong one.",
        "Set the host or switch name, and restart rdma-ndd. --node-name-map can name them meanwhile.";
    SWITCH_GONE "subnet-switch-gone", "A switch is gone",
        needs Wiring, cause Switch, harm EndsJobs, drains WhenItLasts, clears Reading,
        "An earlier reading had this switch, and the ports that led to it now have no link. Its cables are not at fault.",
        "Check the switch's power and its console.";
    CHIP_GONE "subnet-chip-gone", "A switch has lost a plane's chip",
        needs Wiring, cause Switch, harm SlowsJobs, drains Never, clears Reading,
        "A Quantum-X800 switch has a chip for each plane, and one is not in the subnet. Each of its cables has lost that plane, and none of them is at fault.",
        "Read the switch's health and its log from its console. Leave the cables alone.";
    SWITCH_RESTART "subnet-switch-restart", "A switch lost all its links at once",
        needs Counters, cause Switch, harm EndsJobs, drains Never, clears Time,
        "Every link of this switch that was watched went down between the same two readings, as in a restart or a power cut. Its cables and its hosts are not at fault, and no node is drained for it.",
        "Unless it was restarted on purpose, read the switch's log and check its power supplies.";
    RAIL_FLAP "subnet-rail-flap", "Neighbours lost the same rail at once",
        needs Counters, cause Switch, harm EndsJobs, drains Never, clears Time,
        "The same rail went down on three or more neighbouring nodes between the same readings. That points at their leaf switch, and no node is drained for it.",
        "Read the log of that rail's leaf switch, and check its power. Leave the hosts' cables alone.";
    RAIL_MISSING "subnet-rail-missing", "A group of hosts lacks a rail",
        needs Wiring, cause Switch, harm EndsJobs, drains WhenItLasts, clears LinkUp,
        "The hosts under these leaves all have fewer links than like hosts elsewhere, or all have the same rail down. Their leaf for that rail is dead, or is cut off from the rest.",
        "Check the power and the uplinks of that rail's leaf switch. Leave the hosts' cables alone.";
    HOST_SHORT "subnet-host-short", "A host has fewer links than its neighbours",
        needs Wiring, cause Unclear, harm EndsJobs, drains AtOnce, clears Inventory,
        "Only the subnet's side is known, so a dead adapter and a pulled cable look the same.",
        "Check the host, to see which port is down.\nfabvet check --nodes NODES";
    UPLINKS_SHORT "subnet-uplinks-short", "A leaf is short of uplinks",
        needs Wiring, cause Switch, harm SlowsJobs, drains Never, clears Inventory,
        "It has fewer links to other switches than most like leaves, so its hosts share less bandwidth. The ports and their far ends are those that like leaves use. Missing links that share a far switch or a module are one finding.",
        "Compare the leaf's ports with a full leaf's, and reseat the cables that have no link.\nfabvet cables --verbose";
    DARK_TRAYS "subnet-dark-trays", "Tray positions have no link on any rail",
        needs Wiring, cause Wiring, harm Advice, drains Never, clears Reading,
        "The same port is empty on every leaf of a rack, and like racks have a host there. The tray is off, absent or not cabled. It is information unless [severity] raises it.",
        "If a tray belongs there, check its power, then its cables.";
    PORTS_DISABLED "subnet-port-disabled", "Switch ports are turned off",
        needs Sweep, cause Input, harm None, drains Never, clears Reading,
        "Their physical state is Disabled, as after ibportstate or a manager's isolation. Some switches show the same for a cage with no module. A link that is missing because of one has a finding of its own.",
        "If one should be on, ask for the command that turns it on.\nfabvet isolate NAME:PORT";
    UNNAMED_ADAPTERS "subnet-unnamed-adapters", "Adapters carry no host name",
        needs Wiring, cause Input, harm None, drains Never, clears Reading,
        "Their node descriptions are factory text or localhost, so they cannot be placed in the tree.",
        "Run rdma-ndd on those hosts, or read them with --nodes so that they are matched by GUID.";
    NOT_COMPUTE "subnet-not-compute", "Hosts are left out of the tree",
        needs Wiring, cause Input, harm None, drains Never, clears Reading,
        "They have fewer links than the other hosts of their leaf and another pattern of name, as a fabric manager's host has.",
        "If they are compute nodes, read them with --nodes as well: a host with GPUs is always kept.";
    WRONG_RAIL "cable-wrong-rail", "A port is on another rail's leaf",
        needs Cabling, cause Wiring, harm SlowsJobs, drains AtOnce, clears Reading,
        "Most like hosts of its rack have this adapter on another leaf. It works, but its traffic must cross the spines.",
        "Move the cable to the leaf that the finding names.";
    WRONG_RACK "cable-wrong-rack", "A node is cabled into another rack's leaves",
        needs Cabling, cause Wiring, harm SlowsJobs, drains AtOnce, clears Reading,
        "Its other links, its NVLink domain or its name put it in one rack, and these cables go to another's leaves.",
        "Move the cables to its own rack's leaves. If the tray was moved, correct its name or its NVLink partition.";
    CABLE_MISSING "cable-missing", "A planned cable is missing",
        needs Plan, cause Wiring, harm SlowsJobs, drains AtOnce, clears Reading,
        "Both devices are in the fabric, and neither port has a link.",
        "Plug the cable in, or reseat it at both ends.";
    CABLE_MISPLACED "cable-misplaced", "A cable is not where the plan has it",
        needs Plan, cause Wiring, harm SlowsJobs, drains AtOnce, clears Reading,
        "A planned port leads somewhere else. Where two cables are in each other's place, one finding names both.",
        "Move the cable, or correct the plan.";
    CABLE_EXTRA "cable-extra", "A cable is not in the plan",
        needs Plan, cause Wiring, harm SlowsJobs, drains AtOnce, clears Reading,
        "The plan covers this switch and this kind of cable, and lists neither of its ends.",
        "Take it out, or add it to the plan.";
    SUBNET_FIRMWARE "subnet-firmware", "Devices of one model differ in firmware",
        needs Firmware, cause Switch, harm Advice, drains Never, clears Reading,
        "ibdiagnet's file shows switches or adapters with another version than most of their model. It is information unless [severity] raises it.",
        "Install the version that the others of the model run.";
}
