//! Finds out which labs can run here. One that cannot is a skip for a user, and a failure in CI.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, io, thread};

use super::{Site, repository};

const NVML_DOUBLE: &str = "the NVML double";

pub fn cache(name: &str) -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap()).join(".cache/fabvet");
    env::var_os("FABVET_CACHE").map_or_else(home, PathBuf::from).join(name)
}

/// `make quick` starts no lab.
pub fn is_quick() -> bool {
    env::var_os("FABVET_TESTS").is_some_and(|tests| tests == "quick")
}

/// `make cross` runs the tests under qemu-user.
pub fn is_emulated() -> bool {
    env::var_os("FABVET_EMULATED_CC").is_some()
}

/// All the cases, or in `make quick` one in `step`.
pub fn quick_one_in<T: IntoIterator>(step: usize, cases: T) -> impl Iterator<Item = T::Item> {
    cases.into_iter().step_by(if is_quick() { step } else { 1 })
}

/// Written past the harness, which would hide it for a test that passes. `scripts/test` sums these up.
fn skip(why: &str) {
    let test = thread::current().name().unwrap_or_default().to_owned();
    io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}

/// Why the lab is not to be had. The command that shows it is tried once.
fn obstacle(lab: &str, command: &str) -> Option<String> {
    static TRIED: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    if is_quick() {
        return Some("it needs a lab".to_owned());
    }
    if is_emulated() && lab != NVML_DOUBLE {
        return Some(format!("{lab} is not used under emulation"));
    }
    let mut tried = TRIED.lock().unwrap_or_else(PoisonError::into_inner);
    let failure = tried.entry(command.to_owned()).or_insert_with(|| {
        let ran = Site::new().sh(command);
        (ran.code != Some(0)).then_some(ran.err)
    });
    let why = failure.as_ref()?;
    assert!(env::var_os("CI").is_none(), "{lab} cannot run, and CI is set: {why}");
    Some(format!("{lab} cannot run: {}", why.lines().last().unwrap_or_default()))
}

/// Whether the command succeeds. If not, the test counts as skipped.
pub(super) fn works(lab: &str, command: &str) -> bool {
    obstacle(lab, command).inspect(|why| skip(why)).is_none()
}

pub fn slurm_oracle() -> bool {
    works("slurm-oracle", "slurm-oracle setup")
}

/// Slurm 24.11.
pub fn old_slurm() -> bool {
    works("slurm-oracle for 24.11", "SLURM_ORACLE_SUITE=trixie slurm-oracle setup")
}

pub fn chromium() -> bool {
    works("Chromium", "chromium --version")
}

pub fn promtool() -> bool {
    works("promtool", "promtool --version")
}

pub fn prometheus() -> bool {
    works("prometheus-lab", "prometheus-node-exporter --version && prometheus-lab -- true")
}

pub fn systemd() -> bool {
    works("systemd-analyze", "systemd-analyze --version")
}

pub fn packagers() -> bool {
    works("packaging", "rpmbuild --version && dpkg-deb --version && man --version")
}

pub fn lua() -> bool {
    works("Lua", "lua5.4 -v")
}

pub fn cluster_lab() -> bool {
    works("cluster-lab", "cluster-lab -n 1 -- true") && nvml()
}

/// On Slurm 26.05 and 24.11.
pub fn gres_lab() -> bool {
    let start = "for suite in forky trixie; do SLURM_ORACLE_SUITE=$suite gres-lab 1 /dev/null || exit; done";
    works("gres-lab", start) && nvml()
}

pub fn kube_lab() -> bool {
    works("kube-lab", "kube-lab -- true") && nvml()
}

pub fn kubelet() -> bool {
    works("kube-lab's kubelet", "kube-lab -k -- true")
}

pub fn rdma_vm() -> bool {
    works("rdma-vm", "rdma-vm -- true")
}

pub fn ibsim() -> bool {
    works("ibsim-lab", "gen-fabric 1 >net && ibsim-lab with net true")
}

pub fn ibdmchk() -> bool {
    works("ibdmchk", "peers ibdmchk -h | grep -q Usage")
}

pub fn namespaces() -> bool {
    works("a mount namespace", "unshare --map-root-user --mount true")
}

pub fn nvml() -> bool {
    nvml_double("").is_some()
}

pub fn cuda() -> bool {
    nvml() && super::cuda::double("").is_some()
}

/// The double of libnvidia-ml.so.1, compiled with this flag.
pub fn nvml_double(flag: &str) -> Option<PathBuf> {
    compiled_nvml(flag).inspect_err(|why| skip(why)).ok()
}

/// For a test that runs with the double or without.
pub(super) fn compiled_nvml(flag: &str) -> Result<PathBuf, String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("nvml{flag}"));
    let (source, include) =
        (repository("tests/lab/nvml/double.c"), cache("nvml/nvidia/cu13/include"));
    let build = format!(
        "mkdir -p {folder:?} && cd {folder:?} && ${{FABVET_EMULATED_CC:-cc}} -shared -fPIC -Wall -Werror \
         -Wno-deprecated-declarations {flag} -I {include:?} {source:?} -o $$.so && mv $$.so libnvidia-ml.so.1"
    );
    obstacle(NVML_DOUBLE, &build).map_or(Ok(folder.join("libnvidia-ml.so.1")), Err)
}

/// A folder of captures from real machines, which is kept beside the repository and not in it.
pub fn corpus() -> Option<String> {
    let found = repository("../shared/corpus").canonicalize().ok();
    if found.is_none() {
        skip("the captures of real machines are absent");
    }
    found.map(|path| path.display().to_string())
}

/// Ends the test unless each of these labs can run.
#[macro_export]
macro_rules! need {
    ($($lab:ident),* $(=> $result:expr)?) => {
        if !($($crate::support::lab::$lab())&&*) {
            return $($result)?;
        }
    };
}
