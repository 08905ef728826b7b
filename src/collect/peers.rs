//! Runs the other tools that `doctor` holds fabvet's readings against.

use std::path::Path;
use std::time::{Duration, Instant};

use fabvet_probes::rc::Pin;
use fabvet_probes::sysfs::Device;

use super::phy::LINK_TOOLS;
use super::program::{self, Ended};
use crate::model::doctor::ObstacleKind::{Failed, NotInstalled};
use crate::model::doctor::{Obstacle, OwnPort, Question, Transfer};
use crate::model::probe::{GpuWay, Test};

/// perftest's client gives up at once while its server is still starting.
const CONNECTING: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_millis(300);

/// mlxlink, under the name that it has here.
pub fn link_tool() -> Option<&'static str> {
    LINK_TOOLS.into_iter().find(|tool| program::find(tool).is_some())
}

/// What the tool printed.
pub fn ask(question: &Question, sysfs: &Path, deadline: Duration) -> Result<String, Obstacle> {
    let tool = link_tool().filter(|_| question.peer() == LINK_TOOLS[0]).unwrap_or(question.peer());
    let arguments = arguments(question);
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    let ended = match question {
        Question::Transfer(transfer) => perftest(tool, &arguments, transfer, sysfs, deadline),
        _ => program::run(tool, &arguments, deadline),
    };
    // mlxlink and nvidia-smi fail if any one part does, and still print the others.
    let prints_the_rest =
        matches!(question, Question::OwnModule { .. } | Question::Module { .. } | Question::Gpus);
    match ended {
        Ok(Ended { out, failure: None }) => Ok(out),
        Ok(Ended { out, .. }) if prints_the_rest && out.lines().count() > 10 => Ok(out),
        Err(program::Error::NotInstalled { .. }) => {
            Err(Obstacle::new(NotInstalled, "not installed"))
        }
        Ok(Ended { failure: Some(error), .. }) | Err(error) => Err(Obstacle::new(Failed, error)),
    }
}

fn perftest(
    tool: &str,
    arguments: &[&str],
    transfer: &Transfer,
    sysfs: &Path,
    deadline: Duration,
) -> Result<Ended, program::Error> {
    // It inherits the CPU, so that it runs as near to the adapter as fabvet's probe did.
    let _pin = Pin::near(&Device::named(sysfs, &transfer.port.device), None);
    let start = Instant::now();
    loop {
        let ended = program::run(tool, arguments, deadline)?;
        if ended.failure.is_none() || transfer.server.is_none() || start.elapsed() > CONNECTING {
            return Ok(ended);
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

/// As infiniband-diags take the local port.
fn through(port: &OwnPort, rest: &[String]) -> Vec<String> {
    [&["-C".into(), port.device.clone(), "-P".into(), port.number.to_string()], rest].concat()
}

fn arguments(question: &Question) -> Vec<String> {
    match question {
        Question::Ports => Vec::new(),
        Question::OwnCounters(port) | Question::Cables(port) => through(port, &[]),
        Question::OwnModule { port, place } => {
            [vec!["-d".into(), place.clone()], words(&format!("-p {} -m -c", port.number))].concat()
        }
        Question::Gpus | Question::NvlinkStates | Question::NvlinkErrors => {
            words(question.options().unwrap_or_default())
        }
        Question::Counters { port, is_wide } => {
            let width = if *is_wide { "-x " } else { "" };
            through(&port.from, &words(&format!("{width}{} {}", port.lid, port.end.port)))
        }
        Question::Module { port, label } => {
            let device = format!("lid-{},{},{}", port.lid, port.from.device, port.from.number);
            [vec!["-d".into(), device, "-p".into(), label.clone()], words("-m -c")].concat()
        }
        Question::Route([a, b]) => through(&a.from, &[a.lid.to_string(), b.lid.to_string()]),
        Question::Transfer(transfer) => perftest_arguments(transfer),
        Question::Copies { mib } => words(&format!(
            "-b {mib} -t device_to_device_memcpy_write_ce device_to_device_memcpy_read_ce"
        )),
    }
}

/// It sends as many messages as fabvet's probe did, and so takes as long.
fn perftest_arguments(transfer: &Transfer) -> Vec<String> {
    const FEWEST_MESSAGES: u64 = 5;
    /// More than this part of a run in flight would outlast a slow link's retries.
    const PARTS_OF_A_RUN: u64 = 30;
    /// About a second. With perftest's default, a slow link resends half of all.
    const ACK_TIMEOUT: u8 = 18;
    let Transfer { workload, port, tcp_port, messages, .. } = transfer;
    let mut line = format!("-i {} -p {tcp_port} -F -s {}", port.number, workload.message_bytes);
    line += &format!(" -u {ACK_TIMEOUT}");
    match workload.test {
        Test::Latency { .. } => line += &format!(" -n {}", messages.max(&FEWEST_MESSAGES)),
        Test::Bandwidth { queue_pairs, depth, .. } => {
            let each = (messages / u64::from(queue_pairs.max(1))).max(FEWEST_MESSAGES);
            let depth = (each / PARTS_OF_A_RUN).min(depth.into()).max(1);
            line += &format!(" -q {queue_pairs} -n {each} -t {depth} -N");
            line += " --report_gbits --output=bandwidth";
        }
    }
    line.extend(transfer.gid_index.map(|index| format!(" -x {index}")));
    line.extend(transfer.mtu.map(|mtu| format!(" -m {mtu}")));
    let mut all = [vec!["-d".into(), port.device.clone()], words(&line)].concat();
    if let Some((address, way)) = &transfer.gpu {
        all.push(format!("--use_cuda_bus_id={address}"));
        match way {
            GpuWay::DataDirect => all.extend(words("--use_cuda_dmabuf --use_data_direct")),
            GpuWay::DmaBuf => all.extend(words("--use_cuda_dmabuf")),
            GpuWay::Peermem | GpuWay::NotOffered => {}
        }
    }
    all.extend(transfer.server.clone());
    all
}
