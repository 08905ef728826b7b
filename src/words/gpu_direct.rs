//! Words for probes that are bad only from GPU memory.

use super::probes::{observed, pair};
use super::{FaultContext, Phrase};
use crate::model::probe::Probe;
use crate::model::subject::Subject;
use crate::rules::probes::ProbeBlame;
use crate::rules::probes::gpu_direct::{Control, Seen};

pub(super) fn say(context: FaultContext, seen: &Seen) -> Phrase {
    match seen {
        Seen::Blamed { place, worst, control } => {
            let whose = match place {
                ProbeBlame::Port(_) | ProbeBlame::Suspect | ProbeBlame::Node => {
                    memory(context, &worst.probe)
                }
                ProbeBlame::Fabric => "from GPU memory, on most ports".into(),
                _ => format!("from GPU memory, at one end of {}", pair(&worst.probe)),
            };
            with_control(format!("{whose}: {}", observed(worst)), *control)
        }
        Seen::SetUpFailed(probe) => {
            let error = probe.error.as_deref().unwrap_or_default();
            Phrase::new(format!("{}: {error}", memory(context, probe))).saw(
                pair(probe),
                error,
                "a transfer",
            )
        }
        Seen::NotOffered => Phrase::new(
            "no GPUDirect: the drivers offer no dma-buf, and nvidia-peermem is not loaded",
        )
        .quoted(context.subject(), "dma-buf or nvidia-peermem")
        .action(
            "Run modprobe nvidia-peermem, or install the open GPU driver, which offers dma-buf.",
        ),
    }
}

/// "from GPU 2's memory by dma-buf".
fn memory(context: FaultContext, probe: &Probe) -> String {
    let Subject::Port(port) = &context.fault.subject else {
        return "from GPU memory, on every port".into();
    };
    let is_sender = context.fabric.transfer(probe).is_none_or(|it| it.sender == *port);
    let Some(gpu) = &if is_sender { &probe.from_end } else { &probe.to_end }.gpu else {
        return "from GPU memory".into();
    };
    let way = gpu.way.map(|way| format!(" by {way}")).unwrap_or_default();
    format!("from GPU {}'s memory{way}", gpu.index)
}

fn with_control(text: String, control: Control) -> Phrase {
    match control {
        Control::Passed | Control::Bad => Phrase::new(format!("{text}; from host memory it passes")),
        Control::NotRun => Phrase::new(format!("{text}; not tried from host memory"))
            .action("Probe this port from GPU memory again, before you touch its cable.\nfabvet probe bw --nodes NODES,PEER --device PORT --memory gpu"),
        Control::TooSlowToTell => Phrase::new(format!("{text}; host memory is too slow to tell the link from GPUDirect"))
            .action("A sweep shows a lost plane. If the link is whole, check the GPU's PCIe link.\nfabvet sweep"),
    }
}
