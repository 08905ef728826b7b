//! Every finding's id, and the runbook that `fabvet explain` prints.

#[derive(serde::Serialize)]
pub struct Rule {
    pub id: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    /// The next step, unless the finding has a more exact one.
    pub action: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal, $title:literal, $meaning:literal, $action:literal;)*) => {
        $(pub const $name: Rule = Rule { id: $id, title: $title, meaning: $meaning, action: $action };)*
        pub const ALL: &[Rule] = &[$($name),*];
    };
}

pub fn find(id: &str) -> Option<&'static Rule> {
    ALL.iter().find(|rule| rule.id.eq_ignore_ascii_case(id))
}

/// The signs of one bad cable, the most telling first. A port gets one finding for all of them.
pub const CABLE_SIGNS: [&Rule; 14] = [
    &PORT_DOWN,
    &CRC_ERRORS,
    &SYMBOL_ERRORS,
    &LINK_INTEGRITY,
    &LINK_FLAP,
    &PORT_RATE,
    &LINK_RECOVERY,
    &PHY_STATUS,
    &PHY_BER,
    &PHY_MODULE,
    &PROBE_FAILED,
    &PROBE_LOSS,
    &PROBE_SLOW,
    &ACK_TIMEOUTS,
];

rules! {
    NODE_UNREACHABLE "node-unreachable", "A node did not answer",
        "The launcher did not start fabvet there, or it stopped answering. Nothing is known of the node's present health.",
        "Check that the node is up, that the launcher reaches it with no password, and that fabvet is at the same path there (or give --remote-path).";
    INPUT_UNREADABLE "input-unreadable", "A file could not be read",
        "One of the files given to --from is empty, cut off or of no known format. The others were read.",
        "Capture the file again, or leave it out.";
    INTERRUPTED "run-interrupted", "The run was stopped",
        "Ctrl-C or a time limit ended the run. The results so far are kept, and the rest is unknown.",
        "Run it again, or split it with --budget.";
    NOTHING_CHECKED "nothing-checked", "Nothing could be checked",
        "The readings hold nothing that this command judges, so it cannot say that anything is healthy.",
        "Run on a node with RDMA adapters or GPUs, or give --nodes or --from.";
    PORTS_UNREADABLE "ib-unreadable", "A port could not be read",
        "Sysfs did not give the state, the rate or a physical error counter of a port that matters, so its health is unknown.",
        "Read the named file in /sys/class/infiniband on the node, and see dmesg for driver or firmware errors.";
    PORT_MISSING "ib-port-missing", "An adapter is missing",
        "The node lacks a port that the settings list, or that most like nodes have. The adapter has dropped off the PCI bus, or its driver did not bind.",
        "Run lspci -d 15b3: and dmesg on the node. Power-cycle it, and replace the adapter if it stays away.";
    PORT_DOWN "ib-port-down", "A port has no link",
        "A port that should be up is down. Polling means that nothing answers on the cable. Disabled means that it was turned off or has no module.",
        "Reseat the cable at both ends and check that the switch port is on. If the port is unused, list the used ones under [[expect]].";
    PORT_INIT "ib-port-init", "A port waits for a subnet manager",
        "The link is trained, so the cable works, but no subnet manager has made the port Active.",
        "Run sminfo. Start the subnet manager, or see why it ignores this port. Leave the cable alone.";
    PORT_RATE "ib-port-rate", "A link is narrow or slow",
        "The link trained below the rate in the settings, or below that of the same port on most like nodes. A lost lane narrows a link.",
        "Clean and reseat the cable at both ends, then replace it. Check that the switch port allows the full rate.";
    PORT_IDLE "ib-port-idle", "A port is taken to be unused",
        "This InfiniBand port has no link on most like nodes, so it is not judged. A rail whose switch is dead looks the same.",
        "If it should be up, list it under [[expect]] in the settings.";
    PCIE_LINK "ib-pcie-link", "An adapter's PCIe link is degraded",
        "The PCIe link trained below that of like adapters, or below its own width, and cannot carry the port's rate.",
        "Reseat the adapter and its riser, and check the slot's settings in the firmware. The cable is not at fault.";
    CRC_ERRORS "ib-crc-errors", "Packets arrive damaged",
        "A counter that holds CRC errors rose. port_rcv_errors mixes VCRC and ICRC errors with other receive errors, and no standard counter splits them. The damage is in the direction towards this port.",
        "Clean and reseat the cable at both ends, then replace it. If errors go on, try another switch port.";
    SYMBOL_ERRORS "ib-symbol-errors", "Bit errors pass error correction",
        "symbol_error rose: the signal towards this port is too poor for error correction to repair.",
        "Clean and reseat the cable at both ends, then replace it. mlxlink -d DEVICE -m -c shows the optics.";
    LINK_INTEGRITY "ib-link-integrity", "A link passed its own error threshold",
        "local_link_integrity_errors or excessive_buffer_overrun_errors rose. The port counts these only after a burst of errors.",
        "Drain the node and replace the cable.";
    LINK_RECOVERY "ib-link-recovery", "A link keeps retraining",
        "link_error_recovery rose: the link lost lock and recovered without going down. Traffic stalls each time.",
        "Clean and reseat the cable at both ends, then replace it.";
    LINK_FLAP "ib-link-flap", "A link went down",
        "link_downed rose with no reboot between the readings. The finding ends once the port has been quiet for quiet_period_hours.",
        "Unless the cable or its switch was worked on, reseat the cable, then replace it.";
    ACK_TIMEOUTS "ib-ack-timeouts", "Acknowledgements time out",
        "Packets or their acknowledgements are being lost somewhere on the path, or a peer has died. This alone names no cable.",
        "Run fabvet counters --interval 60s on this node and its peers, and look for physical errors.";
    ICRC_ERRORS "ib-icrc-errors", "Packets fail their end-to-end CRC",
        "The adapter's own counter of ICRC errors rose. Switches check only the VCRC, so with clean links on the path the damage may be inside a device.",
        "Run fabvet sweep --interval 60s under load. If no link shows errors, suspect the sending adapter or a switch.";
    PHY_STATUS "ib-phy-status", "The firmware reports a link problem",
        "mlxlink gives a status opcode other than 0, with the firmware's own advice. A link can be Active all the same, below its speed.",
        "Follow the firmware's words. Check that both ends and the cable allow the speed.";
    PHY_BER "ib-phy-ber", "The bit error rate is high",
        "Errors pass error correction more often than NVIDIA's bring-up procedure allows. The rate covers all the time since it was cleared. The raw rate before correction is not judged.",
        "Clean and reseat the cable at both ends, then replace it.";
    PHY_MODULE "ib-phy-module", "A module is hot, or its light is off",
        "Its temperature is above the limit, or a lane's received power is outside the module's own range or far from the other lanes'.",
        "Check the airflow. Clean the fibre's ends, then replace the module or the fibre.";
    UPSTREAM_DAMAGE "ib-upstream-damage", "Packets were damaged upstream",
        "Packets arrived already marked as bad by an earlier port. This link is not at fault.",
        "Look for the switch port whose receive errors rise. Leave this cable alone.";
    CONGESTION "ib-congestion", "Packets were dropped by congestion",
        "The port discarded packets that it could not send or buffer. That is load or routing, not a cable.",
        "If jobs are slow, look at routing and job placement.";
    LIFETIME_ERRORS "ib-lifetime-errors", "A port has counted errors at some time",
        "A total has no time, so the errors may be long past. It is a warning when it is large, and never critical.",
        "Run fabvet counters --interval 60s under load to see whether they still rise.";
    COUNTER_SATURATED "ib-counter-saturated", "A port is blind",
        "An error counter is stuck at its maximum, so new errors cannot show. fabvet never clears counters, since other monitors read them.",
        "Reset the port's counters with perfquery -R, then check again.";
    COUNTER_RESET "counter-reset", "Someone else reset a counter",
        "A counter went down between two readings with no reboot, so that window cannot be judged.",
        "Check again. If it recurs, find the monitor that clears counters.";
    GPUS_UNREADABLE "gpu-unreadable", "GPUs could not be read",
        "NVML failed or did not answer in time, so the node's NVLink health is unknown.",
        "Run nvidia-smi on the node, and see dmesg for Xid errors.";
    GPU_LOST "gpu-lost", "A GPU is lost",
        "The driver can no longer reach the GPU, which has usually fallen off the bus.",
        "Drain the node and power-cycle it. If it recurs, have the tray serviced.";
    GPU_MISSING "gpu-missing", "A node is short of GPUs",
        "The driver lists fewer GPUs than the settings expect, or than most like nodes have. Inside a Slurm job, GPUs that the job did not ask for are hidden.",
        "Drain the node, and compare lspci -d 10de: with nvidia-smi -L.";
    GPU_RECOVERY "gpu-needs-recovery", "The driver asks for a recovery action",
        "NVML reports that the GPU needs a reset, a reboot or a drain before it can work again.",
        "Drain the node and do what the driver asks.";
    REGISTRATION "nvlink-registration", "A GPU has not joined the NVLink fabric",
        "Registration failed or has not finished. Its links can be active all the same. One such GPU makes NCCL turn multi-node NVLink off for the whole job.",
        "Drain the node. Check the fabric manager (NMX-C in a rack), then reset the GPU or reboot.";
    FABRIC_MANAGER "nvlink-fabric-manager", "The fabric manager is not running",
        "This host has NVSwitches of its own, and the service that programs them is enabled but not active.",
        "Drain the node, read journalctl -u nvidia-fabricmanager, and restart the service.";
    NO_DOMAIN "nvlink-no-domain", "A rack node is in no NVLink domain",
        "The node is a rack tray, or like nodes are in domains, but a GPU reports no cluster UUID. On an HGX host that is normal and is not reported.",
        "Drain the node, and check its partition in NMX-C. If it stands alone by design, set nvlink_domain = false under [[expect]].";
    SPLIT_NODE "nvlink-split-node", "A node's GPUs are in different domains",
        "The GPUs of one node disagree on the cluster UUID or the clique, so the node belongs in no one block.",
        "Drain the node, and repair its partition in NMX-C.";
    FABRIC_UNHEALTHY "nvlink-unhealthy", "A GPU reports an unhealthy fabric",
        "The GPU is still a member of its domain, but a field of its health mask, or its health summary, shows a fault.",
        "Drain the node and reset the GPU. If the whole domain reports it, check the switch trays in NMX-C.";
    NVLINK_DOWN "nvlink-down", "NVLinks are down",
        "The GPU has fewer links up than its platform, the settings or like GPUs have. Sleeping links count as up, and MIG turns links off.",
        "Drain the node and reset the GPU, then reboot. If links stay down, reseat the tray.";
    NVLINK_SPEED "nvlink-speed", "NVLinks are slow",
        "An active link runs below the published speed of its GPU, or below that of like GPUs.",
        "Drain the node and reset the GPU, then reboot. If links stay slow, reseat the tray.";
    NVLINK_ERRORS "nvlink-errors", "NVLink errors are rising",
        "Errors, replays or recoveries rose on a link during the window. Rising recoveries can come days before the link fails. Errors that were only passed on from elsewhere are information.",
        "Drain the node and reset the GPU. If errors return, reseat the tray and inspect its connectors.";
    NVLINK_LIFETIME "nvlink-lifetime-errors", "An NVLink has counted errors at some time",
        "A total or a bit error rate covers all the time since the driver loaded. It is never critical.",
        "Run fabvet nvlink --interval 60s under load to see whether they still rise.";
    PROBE_FAILED "probe-failed", "A probe failed",
        "The transfer failed, stalled or delivered wrong bytes. A port is blamed when it fails with peers that pass with others, also when retested alone. Where that singles out no port, node or leaf, the finding says that it cannot tell.",
        "Check the state and the counters of the named ports. Probe each against a third node.";
    PROBE_NOT_RUN "probe-not-run", "A probe could not be run",
        "The probe could not be set up on this node, or gave an impossible result. That says nothing of the fabric.",
        "Mend what the message names, and run it again.";
    PROBE_SLOW "probe-slow", "A probe was slow",
        "Bandwidth was below the set share of what both links and their PCIe slots can carry, was well below that of like probes, dipped for an interval, or latency was high. Software devices, and loads too light to fill a link, are not held to a rate.",
        "Check that no job shares the port. Look at its counters and its PCIe link, then probe it against a third node.";
    PROBE_CONTENTION "probe-contention", "Probes were slow only side by side",
        "Their ports passed with other peers, and retests alone passed. The probes shared a link between switches, as on a fabric with fewer uplinks than hosts, or shared a host's CPUs.",
        "If the fabric should not block, look at its routing and its uplinks. Leave the hosts' cables alone.";
    PROBE_LOSS "probe-packet-loss", "A probe lost packets",
        "The transfer succeeded, but only by sending packets again: sequence errors rose while it ran. Corrupt packets are dropped, so they show as loss.",
        "Look for physical errors on the named ports and on the switch ports between them. On RoCE, check flow control too.";
    SWEEP_FAILED "subnet-sweep-failed", "A subnet could not be swept",
        "A sweep was asked for, but the local port could not be opened or did not answer. Nothing is known of that subnet's switches.",
        "Mend what the message names, or sweep from another node.";
    SILENT "subnet-silent", "Ports did not answer the sweep",
        "These ports have a link, but gave no answer to management datagrams, so their health, and whatever lies only beyond them, is unknown. A hung host, a very lossy link, or another M_Key does this.",
        "Sweep again. If they stay silent, check those hosts and switches. If the fabric has an M_Key, give --m-key-file.";
    NO_MANAGER "subnet-no-manager", "No subnet manager is master",
        "Ports that are Active stay so, but no new or recovered link will come up, and no route will be mended.",
        "Start the subnet manager: opensm, UFM, or a switch's own. Leave the cables alone.";
    TWO_MASTERS "subnet-two-masters", "Several subnet managers are master",
        "They overwrite each other's LIDs and routes. It happens when their SM_Keys differ, or just after two subnets are joined.",
        "Stop the one that should not run. sminfo LID shows each.";
    DUPLICATE_GUID "subnet-duplicate-guid", "Two devices have one GUID",
        "The subnet manager cannot tell them apart, and may leave either unrouted. A sweep does not look beyond the second.",
        "Unplug one of the named ports, and have that device's GUID burnt again.";
    DUPLICATE_LID "subnet-duplicate-lid", "Two ports have one LID",
        "Packets for one go to the other, and counters read at that LID may be either's.",
        "Look for a second subnet manager. Then restart the master with opensm --reassign_lids.";
    DUPLICATE_NAME "subnet-duplicate-name", "Two devices have one name",
        "Their node descriptions are equal, so a finding or a topology could name the wrong one.",
        "Set the host or switch name, and restart rdma-ndd. --node-name-map can name them meanwhile.";
    SWITCH_GONE "subnet-switch-gone", "A switch is gone",
        "An earlier reading had this switch, and the ports that led to it now have no link. Its cables are not at fault.",
        "Check the switch's power and its console.";
    RAIL_MISSING "subnet-rail-missing", "A group of hosts lacks a rail",
        "The hosts under these leaves all have fewer links than like hosts elsewhere, or all have the same rail down. Their leaf for that rail is dead, or is cut off from the rest.",
        "Check the power and the uplinks of that rail's leaf switch. Leave the hosts' cables alone.";
    HOST_SHORT "subnet-host-short", "A host has fewer links than its leaf-mates",
        "Only the subnet's side is known, so a dead adapter and a pulled cable look the same.",
        "Run fabvet check on the host, or include it in --nodes, to see which port is down.";
    UPLINKS_SHORT "subnet-uplinks-short", "A leaf is short of uplinks",
        "It has fewer links to other switches than most like leaves, so its hosts share less bandwidth to the rest.",
        "Reseat the cables of the leaf's uplink ports that have no link.";
    WRONG_RAIL "cable-wrong-rail", "A port is on another rail's leaf",
        "Most like hosts of its rack have this adapter on another leaf. It works, but its traffic must cross the spines.",
        "Move the cable to the leaf that the finding names.";
    WRONG_RACK "cable-wrong-rack", "A node is cabled into another rack's leaves",
        "Its other links, its NVLink domain or its name put it in one rack, and these cables go to another's leaves.",
        "Move the cables to its own rack's leaves. If the tray was moved, mend its name or its NVLink partition.";
    CABLE_MISSING "cable-missing", "A planned cable is missing",
        "Both devices are in the fabric, and neither port has a link.",
        "Plug the cable in, or reseat it at both ends.";
    CABLE_MISPLACED "cable-misplaced", "A cable is not where the plan has it",
        "A planned port leads somewhere else. Where two cables are in each other's place, one finding names both.",
        "Move the cable, or mend the plan.";
    CABLE_EXTRA "cable-extra", "A cable is not in the plan",
        "The plan covers this switch and this kind of cable, and lists neither of its ends.",
        "Take it out, or add it to the plan.";
    PARTITION_KEYS "ib-partition-keys", "Two ports share no usable partition",
        "They have no partition key in common, or both are only limited members of it, so the fabric drops their packets and retries run out.",
        "Mend partitions.conf in the subnet manager, or the job's key (NCCL_IB_PKEY). Leave the cables alone.";
    OTHER_SUBNET "ib-other-subnet", "Two ports are on different networks",
        "Their link layers, subnet prefixes or subnet managers differ, so one may have no route to the other.",
        "Keep the job on one fabric, or choose its adapters with NCCL_IB_HCA.";
    MTU "ib-mtu", "Two ports have different MTUs",
        "Small messages pass, and large ones are dropped or refused.",
        "Give the interfaces, or the links, the same MTU.";
    ACS "pcie-acs", "PCIe ACS or the IOMMU blocks an adapter",
        "A local protection error, or flushes with no cause before them, usually mean that the adapter cannot reach GPU memory.",
        "As root, look for SrcValid+ in lspci -vvv | grep ACSCtl, and turn ACS off on the PCIe switches. Leave the cables alone.";
    FIRMWARE_DRIFT "ib-firmware-drift", "An adapter's firmware differs",
        "Like adapters of the job's other nodes run another version.",
        "Bring it to the fleet's version.";
    LOCKED_MEMORY "host-locked-memory", "Locked memory is limited",
        "RDMA must pin memory, and fails to register it beyond this limit.",
        "Set memlock to unlimited for slurmd (LimitMEMLOCK=infinity) and for logins.";
    LOGGED_LINK "triage-link-event", "A host logged the loss of a link",
        "NCCL, UCX or the kernel reported a port error, a lost carrier or a module fault on this host. Other ranks' errors follow from it.",
        "Run fabvet check --sweep on the node to name the cable, then reseat it.";
    LOGGED_ADAPTER "triage-adapter", "An adapter reported a fatal error",
        "A catastrophic error, or a failed health check of its firmware, ended its queue pairs.",
        "Read dmesg on the node, and reset or replace the adapter.";
    LOGGED_NVLINK "triage-nvlink", "A GPU logged an NVLink fault",
        "A fatal NVLink Xid, or a failed link training. Xid 149 marks the link that went down, and 145 and 45 on its peers follow from it.",
        "Drain the node and reset the GPU. Run fabvet nvlink --interval 60s on its domain.";
    LOGGED_PROCESS "triage-process", "A process died first",
        "It was killed, crashed or ran out of memory, and its peers' retries then ran out.",
        "Read that rank's own log. Leave the cables alone.";
    LOGGED_ACCESS "triage-access", "A rank was refused access to memory",
        "An access violation on one side shows as a remote error on the other. It points at memory registration or the program.",
        "Check nvidia-peermem or DMA-BUF, and the NCCL and driver versions. Leave the cables alone.";
    LOGGED_PEER "triage-peer", "Several ranks blame one peer",
        "Their retries ran out towards the same node or LID. Its cable, its adapter and its process would all look like this.",
        "Run fabvet triage again with --nodes and --sweep, or fabvet check on that node.";
    CANNOT_TELL "triage-cannot-tell", "The log does not locate the fault",
        "Status 12 says only that retries ran out. A flapping link, a partition key, a route and a dead peer all cause it.",
        "Run fabvet triage again with the logs of all the ranks, and with --nodes, --sweep and --interval 60s.";
    UNNAMED_ADAPTERS "subnet-unnamed-adapters", "Adapters carry no host name",
        "Their node descriptions are factory text or localhost, so they cannot be placed in the tree.",
        "Run rdma-ndd on those hosts, or read them with --nodes so that they are matched by GUID.";
    NOT_COMPUTE "subnet-not-compute", "Hosts are left out of the tree",
        "They have fewer links than their leaf-mates and another pattern of name, as a fabric manager's host has.",
        "If they are compute nodes, read them with --nodes as well: a host with GPUs is always kept.";
    BLOCK_SHORT "topology-block-short", "A block is below its size",
        "The block has fewer nodes than the base size, so some job sizes do not fit in it.",
        "Include the rack's other nodes, place dead ones with --assign BLOCK=HOSTLIST, or give --block-size.";
    BLOCK_LARGE "topology-block-large", "A block holds a second rack",
        "It has twice its size or more, and this run did not see the others in its domain. Slurm takes them all for one NVLink domain.",
        "Move them with --assign BLOCK=HOSTLIST, or drop old host names with --remove.";
    NODE_UNPLACED "topology-node-unplaced", "A node is in no block",
        "Its domain is unknown, and neither the previous file, --assign nor a chassis serial places it. Slurm still runs jobs on a node that is in no block.",
        "Drain the node, and place it with --assign BLOCK=HOSTLIST.";
    TOPOLOGY_REJECTED "topology-rejected", "Slurm would not load the topology",
        "slurmctld refuses this file. Under scontrol reconfigure it keeps the old topology or, when it runs in the foreground, dies; at its next start it does not come up.",
        "Mend the line, and verify again before scontrol reconfigure.";
    TOPOLOGY_KEY "topology-unknown-key", "Slurm ignores a key",
        "Slurm passes over keys that it does not know in topology.yaml, so a misspelt one changes scheduling in silence.",
        "Mend the key, or make it a comment.";
    TOPOLOGY_TWICE "topology-node-twice", "A node is listed twice",
        "Slurm says nothing of a node in two blocks, and then places jobs across NVLink domains. Under several leaves, as with a leaf for each rail, it warns and counts the node twice.",
        "Keep the node in one place. fabvet topology folds the rails.";
    TOPOLOGY_BASE_SIZE "topology-base-size", "The base block size is doubtful",
        "With a base below a full rack, Slurm spreads even a one-rack job over two racks. Without sizes it takes the first block's, however short.",
        "Set the first block size to a full rack's, which is 18 on NVL72.";
    TOPOLOGY_STRANDED "topology-stranded", "The last group of blocks is partial",
        "The file loads cleanly, but Slurm refuses the large jobs that would reach into that group.",
        "Add empty blocks to fill it, add a size that covers every block, or keep only the base size.";
    TOPOLOGY_DOUBTFUL "topology-doubtful", "Slurm loads this, but not as it was meant",
        "Slurm takes the file, at most with a line in its log, and schedules otherwise than the file suggests.",
        "Mend the line that the finding names.";
    TOPOLOGY_SLURM_CONF "topology-slurm-conf", "The topology and slurm.conf disagree",
        "One names a node, a block or a topology that the other lacks, or one file hides another. A missing topology or block stops slurmctld.",
        "Mend one of the two before scontrol reconfigure.";
    TOPOLOGY_SPANS "topology-spans", "A block or leaf joins nodes that are apart",
        "Slurm takes its nodes for neighbours. A job in a block that spans two NVLink domains has no NVLink between its parts.",
        "Run fabvet topology --diff to see the layout that the readings give.";
    TOPOLOGY_SPLIT "topology-split", "Neighbours are split over blocks or leaves",
        "Jobs still work, but none can use the whole domain or leaf as one.",
        "Unless that is meant, run fabvet topology --diff to see the layout that the readings give.";
    TOPOLOGY_MISPLACED "topology-misplaced", "A node is in the wrong block or under the wrong leaf",
        "Most of its NVLink domain, or of its leaf, is listed elsewhere, as after a tray was moved.",
        "Move it in the file, or mend its partition or its cables.";
    TOPOLOGY_NOT_LIVE "topology-not-live", "The controller runs another topology",
        "The file has not been loaded, nodes were moved with scontrol, or Slurm dropped nodes: 25.11 before 25.11.3 drops those that are powered down.",
        "If the file is right, run scontrol reconfigure.";
    BLOCK_NAME "topology-block-name", "A block could not be named after its hosts",
        "The host names of its domain share no prefix, or share it with another block, so it got a numbered name.",
        "Check that those hosts are in the right rack, or name the block with --assign.";
    SLURM_SILENT "slurm-unreachable", "Slurm did not answer",
        "Its commands failed or timed out, so nothing was compared, drained or resumed.",
        "Check slurmctld, and that sinfo works on this node.";
    IMEX_DOWN "imex-down", "The IMEX service is not running",
        "It is set to run from boot, and without it no job can share GPU memory between nodes. Where IMEX is started for each job, a stopped daemon is no fault.",
        "Read journalctl -u nvidia-imex, and restart the service. If jobs start it, set imex = \"per-job\".";
    IMEX_DOMAIN "imex-domain", "The IMEX domain is not whole",
        "nvidia-imex-ctl shows a node that is not ready or not connected. Nodes whose versions or node lists differ do not talk, even while the domain says UP.",
        "Give every node the same version and node list, then restart IMEX on the named nodes.";
    IMEX_LIST "imex-node-list", "The IMEX node list does not match the NVLink domain",
        "With a service that runs from boot, nodes_config.cfg must list the domain's nodes, alike on each.",
        "Write the same list on every node of the domain, and restart IMEX.";
    IMEX_CHANNELS "imex-channels", "The driver offers no IMEX channels",
        "/proc/devices has no nvidia-caps-imex-channels, so no job can be given a channel.",
        "Install a driver with multi-node NVLink support.";
    IMEX_SWITCH_TYPE "imex-switch-type", "Slurm makes no IMEX channels",
        "With switch/nvidia_imex each job gets a channel of its own. Without it, jobs need a channel made by hand, and share it.",
        "Add SwitchType=switch/nvidia_imex to slurm.conf.";
    DRIVER_HUNG "gpu-driver-hung", "The GPU driver keeps timing out",
        "NVML gave no answer in several health checks in a row.",
        "Drain the node and reboot it.";
    STATE_DAMAGED "state-damaged", "A state file was set aside",
        "It could not be read, so this check had no earlier readings, and the hardware is learnt anew.",
        "Look for a full or failing disk. The file can be removed.";
    DRAIN_HELD "drain-held", "A node stays drained",
        "It was drained for errors or flaps. Those stop when traffic stops, so silence does not show a repair. Or it was drained for missing or slow hardware, and nothing from before then says what it should have.",
        "After the repair, probe it with --save and give that file to check --drain --from, or run check --drain --acknowledge.";
    NOT_WRITTEN "topology-not-written", "The topology was not written",
        "The run would move nodes, change sizes or the default, or rests on too little. The previous file stays as it was.",
        "Read the changes, and run again with --accept-changes if they are right.";
}
