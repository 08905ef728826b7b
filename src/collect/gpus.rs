//! NVML to the model. Field ids are those of nvml.h's `NVML_FI_DEV_*`.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fabvet_probes::nvml::{self, Code, Library, OpenError};
use fabvet_probes::pci_gpus::{self, PciGpu};

use super::program;
use super::protocol::Places;
use crate::model::gpu::{
    ComputeMode, Gpu, Gpus, Links, Platform, Registration, RegistrationState, Unread,
};
use crate::model::gpu_bus::BusGpu;
use crate::model::ids::{Guid, Uuid};
use crate::model::text::plural;
use crate::model::value::{Count, Counts, Value, timed_out};

const COMMON_SPEED: u32 = 90;
const LINK_COUNT: u32 = 91;
const NVSWITCH_LINKS: u32 = 147;
const LINK_SPEED: u32 = 164;
const LINK_STATE: u32 = 165;
const RECOVERY_ACTION: u32 = 230;
/// `NVML_NVLINK_MAX_LINKS`, as of CUDA 13.4.
const MOST_LINKS: u8 = 36;
const MOST_GPUS: u32 = 256;
const BLACKWELL: u32 = 10;

type Field = Result<u64, Code>;

/// An error counter of the GPUs before Blackwell.
struct OlderCounter {
    name: &'static str,
    field: u32,
    /// The `nvmlNvLinkErrorCounter_t`s that add up to it where the driver lacks the field.
    parts: &'static [u32],
}

const UP_TO_HOPPER: [OlderCounter; 3] = [
    OlderCounter { name: "replay", field: 161, parts: &[0] },
    OlderCounter { name: "recovery", field: 162, parts: &[1] },
    OlderCounter { name: "crc", field: 163, parts: &[2, 3] },
];

const FROM_BLACKWELL: [(&str, u32); 14] = [
    ("malformed_packet_errors", 206),
    ("buffer_overrun_errors", 207),
    ("rcv_errors", 208),
    ("rcv_remote_errors", 209),
    ("rcv_general_errors", 210),
    ("local_link_integrity_errors", 211),
    ("xmit_discards", 212),
    ("link_recovery_successful_events", 213),
    ("link_recovery_failed_events", 214),
    ("link_recovery_events", 215),
    ("effective_errors", 219),
    ("effective_ber", 220),
    ("symbol_errors", 221),
    ("symbol_ber", 222),
];

/// By `nvmlDeviceArchitecture_t`.
const ARCHITECTURES: [(u32, &str); 8] = [
    (4, "pascal"),
    (5, "volta"),
    (6, "turing"),
    (7, "ampere"),
    (8, "ada"),
    (9, "hopper"),
    (BLACKWELL, "blackwell"),
    (13, "rubin"),
];

/// Its place in `RECOVERY_ACTIONS`.
const RESET: u64 = 1;
const RECOVERY_ACTIONS: [&str; 8] = [
    "None",
    "Reset",
    "Reboot",
    "Drain P2P",
    "Drain and Reset",
    "Recover IMEX Domain",
    "Bus Reset",
    "System Reboot",
];

fn value<T>(result: Result<T, Code>) -> Value<T> {
    match result {
        Ok(value) => Value::Read(value),
        Err(code) if code.is_unsupported() => Value::Unsupported,
        Err(code) => Value::Unreadable(code.to_string()),
    }
}

/// How far a reading has come.
enum Progress {
    Started,
    /// So many GPUs are still to be read.
    Partial(Gpus, u32),
    /// A GPU itself has answered.
    Answered,
    Whole(Value<Gpus>),
}

/// What NVML gives within the wait. A reading that has timed out stands for a hung driver, so it is
/// given only if no GPU has answered and nothing has returned for half the wait.
pub fn read(places: Places, wait: Duration) -> std::io::Result<Value<Gpus>> {
    let start = Instant::now();
    let (sender, steps) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let whole = read_all(&places, &|step| _ = sender.send(step));
        _ = sender.send(Progress::Whole(whole));
    })?;
    Ok(gather(&steps, start, wait))
}

fn gather(steps: &mpsc::Receiver<Progress>, start: Instant, wait: Duration) -> Value<Gpus> {
    let mut partial = None;
    let mut is_alive = false;
    while let Ok(step) = steps.recv_timeout(wait.saturating_sub(start.elapsed())) {
        is_alive |= start.elapsed() > wait / 2;
        match step {
            Progress::Started => {}
            Progress::Partial(gpus, left) => partial = Some((gpus, left)),
            Progress::Answered => is_alive = true,
            Progress::Whole(gpus) => return gpus,
        }
    }
    match partial {
        Some((gpus, left)) if is_alive => {
            let unread = Unread { gpus: left, waited_s: wait.as_secs_f64() };
            Value::Read(Gpus { unread: Some(unread), ..gpus })
        }
        None if is_alive => Value::Unreadable("NVML started too late to count the GPUs".into()),
        _ => Value::Unreadable(format!("NVML: {}", timed_out(wait))),
    }
}

fn open(places: &Places) -> Result<Library, OpenError> {
    Library::open(places.nvml_lib.as_ref().map(|path| path.as_os_str()))
}

/// By index, the ids of the processes on each GPU of which NVML tells. None if it hides some from
/// this user, as it does under MIG.
pub fn processes(places: &Places) -> Option<BTreeMap<u32, Vec<u32>>> {
    let mut all = BTreeMap::new();
    let Ok(library) = open(places) else { return Some(all) };
    for index in 0..library.gpu_count().unwrap_or(0).min(MOST_GPUS) {
        match library.gpu(index).map(|gpu| gpu.processes()) {
            Ok(Ok(ids)) => _ = all.insert(index, ids),
            Ok(Err(Code::NO_PERMISSION)) => return None,
            Ok(Err(_)) | Err(_) => {}
        }
    }
    Some(all)
}

fn read_all(places: &Places, tell: &dyn Fn(Progress)) -> Value<Gpus> {
    let bus = pci_gpus::all(&places.sysfs).into_iter().map(bus_gpu).collect();
    let mut gpus = Gpus { bus, ..Gpus::default() };
    let library = match open(places) {
        Ok(library) => library,
        Err(error) => return without_nvml(gpus, &error, places),
    };
    tell(Progress::Started);
    let count = match library.gpu_count() {
        Ok(count) => count.min(MOST_GPUS),
        Err(code) => return Value::Unreadable(format!("cannot count the GPUs: {code}")),
    };
    gpus.driver = value(library.driver_version());
    for index in 0..count {
        tell(Progress::Partial(gpus.clone(), count - index));
        match library.gpu(index) {
            Ok(handle) => {
                // The driver can answer the others from memory for a GPU that has fallen off the bus.
                let sensor_error = handle.temperature_c().err();
                tell(Progress::Answered);
                gpus.devices.push(gpu(index, &handle, sensor_error));
            }
            Err(Code::NO_PERMISSION) => gpus.denied = gpus.denied.saturating_add(1),
            Err(code) => {
                gpus.devices.push(Gpu { index, lost: Some(code.to_string()), ..Gpu::default() });
            }
        }
    }
    // NVML leaves out a GPU that the driver cannot start, just as it does one that is hidden.
    if gpus.census().hidden > 0 {
        for gpu in gpus.bus.iter_mut().filter(|gpu| gpu.failure.is_none()) {
            let error = pci_gpus::start_error(places.root(), &gpu.pci_address);
            gpu.failure = error.map(|error| format!("the driver cannot start it: {error}"));
        }
    }
    Value::Read(gpus)
}

fn bus_gpu(PciGpu { address, driver, is_silent }: PciGpu) -> BusGpu {
    let failure = is_silent.then(|| "it does not answer on the PCI bus".to_owned());
    BusGpu { pci_address: address, driver, failure }
}

fn without_nvml(gpus: Gpus, error: &OpenError, places: &Places) -> Value<Gpus> {
    let is_absent = match error {
        OpenError::NoLibrary(_) => places.nvml_lib.is_none(),
        OpenError::NoDriver | OpenError::Denied => true,
        OpenError::Failed(_) => false,
    };
    // If the driver has the GPUs, it is only this process that lacks it, as in a container.
    let is_hidden =
        is_absent && gpus.bus.iter().all(|gpu| gpu.is_passed_through() || gpu.has_driver());
    match gpus.bus.len() {
        // CPU nodes often share the GPU nodes' image, library and all.
        0 if is_absent && places.nvml_lib.is_none() && !matches!(error, OpenError::Denied) => {
            Value::Unsupported
        }
        0 => Value::Unreadable(error.to_string()),
        _ if is_hidden => {
            Value::Read(Gpus { driver: Value::Unreadable(error.to_string()), ..gpus })
        }
        count => {
            Value::Unreadable(format!("{error}, yet the PCI bus has {}", plural(count, "GPU")))
        }
    }
}

fn gpu(index: u32, handle: &nvml::Gpu, sensor_error: Option<Code>) -> Gpu {
    let architecture = handle.architecture();
    let fabric = handle.fabric_info();
    let name = handle.name();
    let [recovery_action, nvswitch_links, link_count, common_speed] =
        handle.fields([RECOVERY_ACTION, NVSWITCH_LINKS, LINK_COUNT, COMMON_SPEED]);
    let failures = [
        architecture.err(),
        fabric.as_ref().err().copied(),
        name.as_ref().err().copied(),
        sensor_error,
    ];
    let sensor_error = sensor_error.filter(|code| {
        !code.is_unsupported()
            && ![Code::NO_PERMISSION, Code::GPU_IS_LOST, Code::RESET_REQUIRED].contains(code)
    });
    let recovery_action = match recovery_action {
        Ok(0) | Err(_) if failures.contains(&Some(Code::RESET_REQUIRED)) => Ok(RESET),
        action => action,
    };
    Gpu {
        index,
        lost: failures.contains(&Some(Code::GPU_IS_LOST)).then(|| Code::GPU_IS_LOST.to_string()),
        sensor_error: sensor_error.map(|code| code.to_string()),
        name: value(name),
        uuid: value(handle.uuid()),
        pci_address: value(handle.pci_address()),
        architecture: value(architecture).map(architecture_name),
        mig: value(handle.mig_enabled()),
        processes: value(handle.processes()).map(|ids| ids.len() as u32),
        persistence_mode: value(handle.is_persistent()),
        compute_mode: value(handle.compute_mode()).and_then(compute_mode),
        recovery_action: value(recovery_action).map(recovery_action_name),
        fabric: value(fabric).and_then(registration),
        platform: value(handle.platform_info()).and_then(|info| {
            let serial = info.chassis_serial.split(|&byte| byte == 0).next().unwrap_or_default();
            Platform::new(&String::from_utf8_lossy(serial), Some(info.slot), Some(info.tray))
                .map(|it| it.with_ids(Some(info.module_id), Some(Guid(info.fabric_guid))))
        }),
        nvswitch_links: value(nvswitch_links),
        links: links(handle, architecture.ok(), link_count, common_speed),
    }
}

/// By `nvmlComputeMode_t`. 1 allowed one thread, and so one process.
fn compute_mode(code: u32) -> Value<ComputeMode> {
    match code {
        0 => Value::Read(ComputeMode::Default),
        1 | 3 => Value::Read(ComputeMode::ExclusiveProcess),
        2 => Value::Read(ComputeMode::Prohibited),
        other => Value::Unreadable(format!("unknown compute mode {other}")),
    }
}

fn architecture_name(code: u32) -> String {
    ARCHITECTURES
        .iter()
        .find(|(known, _)| *known == code)
        .map_or(format!("architecture {code}"), |(_, name)| name.to_string())
}

fn recovery_action_name(code: u64) -> String {
    RECOVERY_ACTIONS.get(code as usize).map_or(format!("action {code}"), |name| name.to_string())
}

fn registration(info: nvml::FabricInfo) -> Value<Registration> {
    let state = match info.state {
        0 => return Value::Unsupported,
        1 => RegistrationState::NotStarted,
        2 => RegistrationState::InProgress,
        3 => RegistrationState::Completed,
        other => return Value::Unreadable(format!("unknown fabric state {other}")),
    };
    Value::Read(Registration {
        state,
        status: info.status.to_string(),
        cluster_uuid: Some(Uuid(u128::from_be_bytes(info.cluster_uuid))),
        clique: info.clique,
        health_mask: info.health_mask,
        health_summary: info.health_summary,
    })
}

fn links(
    handle: &nvml::Gpu,
    architecture: Option<u32>,
    counted: Field,
    common_speed: Field,
) -> Value<Links> {
    let states = (0..).zip(handle.link_fields(&[LINK_STATE], MOST_LINKS).concat());
    let mut states: Vec<_> =
        states.map(|(link, state)| state.or_else(|_| handle.link_state(link))).collect();
    // Past the last link comes "not supported", or any error. The count may leave out dead links.
    let answered = states.iter().rposition(Result::is_ok).map_or(0, |last| last + 1);
    if answered == 0 && counted != Ok(0) {
        return value(states[0]).and_then(|_| Value::Unsupported);
    }
    states.truncate(answered.max(counted.unwrap_or(0) as usize));
    let count = states.len() as u8;
    let mut counters = BTreeMap::new();
    if architecture.is_none_or(|architecture| architecture >= BLACKWELL) {
        let fields = handle.link_fields(&FROM_BLACKWELL.map(|(_, id)| id), count);
        for ((name, _), values) in FROM_BLACKWELL.into_iter().zip(fields) {
            counters.insert(name.to_owned(), counts(values));
        }
        counters.retain(|_, counts| is_supported(counts));
    }
    // Blackwell has no CRC counter, and a 0 from the older calls there would prove nothing.
    if counters.is_empty() && architecture.is_none_or(|architecture| architecture < BLACKWELL) {
        let fields = handle.link_fields(&UP_TO_HOPPER.map(|counter| counter.field), count);
        for (counter, values) in UP_TO_HOPPER.into_iter().zip(fields) {
            counters.insert(counter.name.to_owned(), counter.completed(handle, values));
        }
        counters.retain(|_, counts| is_supported(counts));
    }
    let speeds = handle.link_fields(&[LINK_SPEED], count).concat();
    let speeds = speeds.into_iter().map(|speed| speed.or(common_speed)).collect();
    let counters = counters.into_iter().collect();
    Value::Read(Links { state: counts(states), speed_mbytes: counts(speeds), counters })
}

fn counts(values: Vec<Field>) -> Counts {
    Vec::from_iter(values.into_iter().map(|result| Count(value(result)))).into()
}

fn is_supported(counts: &Counts) -> bool {
    counts.iter().any(|count| count.0 != Value::Unsupported)
}

impl OlderCounter {
    fn completed(&self, handle: &nvml::Gpu, fields: Vec<Field>) -> Counts {
        let values = (0..).zip(fields).map(|(link, field)| match field {
            Err(code) if code.is_unsupported() => self.sum_of_parts(handle, link),
            field => field,
        });
        counts(values.collect())
    }

    fn sum_of_parts(&self, handle: &nvml::Gpu, link: u32) -> Result<u64, Code> {
        self.parts.iter().try_fold(0u64, |sum, &part| {
            Ok(sum.saturating_add(handle.link_error_counter(link, part)?))
        })
    }
}

/// Adds the state of the service that a host with NVSwitches of its own needs.
pub fn with_fabric_manager(gpus: Gpus) -> Gpus {
    let own_switches = gpus.devices.iter().any(|gpu| gpu.on_nvswitch() && !gpu.is_rack_tray());
    let state =
        own_switches.then(|| program::service_state("nvidia-fabricmanager.service")).flatten();
    Gpus { fabric_manager: state.map_or(Value::NotRead, Value::Read), ..gpus }
}
