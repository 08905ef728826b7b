//! Runs the binary in a folder of made-up nodes, out of reach of the host's Slurm, settings,
//! adapters and GPUs.

// Each test program uses a part of this, and a failed step should stop its test.
#![allow(dead_code, clippy::unwrap_used, clippy::panic)]

pub mod cluster;
pub mod cuda;
pub mod dump;
pub mod kube;
pub mod lab;
pub mod node;
pub mod redaction;
pub mod saved;
pub mod series;
pub mod server;
pub mod snapshot;
pub mod subnet;
pub mod ufm;
pub mod verbs;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;

pub const FABVET: &str = env!("CARGO_BIN_EXE_fabvet");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// How the variables of Slurm's jobs and clients begin.
const SLURM_VARIABLES: [&str; 8] =
    ["SLURM", "SACCT_", "SALLOC_", "SBATCH_", "SCONTROL_", "SINFO_", "SQUEUE_", "SRUN_"];

/// The variables that start a command's clock at that time.
pub fn clock_at(time: &str) -> String {
    format!(
        "TZ=UTC FAKETIME='@{time}:00' FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 \
         LD_PRELOAD=${{FABVET_FAKETIME:-$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)}}"
    )
}

/// With these folders at the front of its path.
fn bash_on_a_bare_host(first: &[PathBuf]) -> Command {
    const BARE_HOST: &str = "tests/lab/bare-host";
    // Looking for what to hide takes longer than most commands, so it is spared where there is nothing.
    static HIDES_NOTHING: LazyLock<bool> = LazyLock::new(|| {
        const MOUNTS: &str = "/proc/self/ns/mnt";
        let inside =
            Command::new(repository(BARE_HOST)).args(["/bin", "readlink", MOUNTS]).output();
        inside.unwrap().stdout.trim_ascii() == fs::read_link(MOUNTS).unwrap().as_os_str().as_bytes()
    });
    let first = env::join_paths(first).unwrap();
    if *HIDES_NOTHING {
        // To find a bare name on a new path, Rust forks, which copies the tables of all the tests' memory.
        let mut bash = Command::new("/bin/bash");
        bash.env("PATH", [first, env::var_os("PATH").unwrap()].join(":".as_ref()));
        return bash;
    }
    let mut host = Command::new(repository(BARE_HOST));
    host.arg(first).arg("bash");
    host
}

pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/bash\n{body}\n"));
        self.sh(&format!("chmod +x {name}")).exits(0);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A report that a command saved.
    pub fn report(&self, name: &str) -> Ran {
        Ran { code: None, out: self.read(name), err: String::new() }
    }

    /// Runs bash here, on a host that shows nothing of its own cluster. The site's `bin`, fabvet
    /// and the labs are on its path, and then the clients of a Slurm that has no nodes.
    pub fn sh(&self, script: &str) -> Ran {
        let first = [
            self.path("bin"),
            Path::new(FABVET).with_file_name(""),
            repository("tests/lab"),
            repository("tests/lab/no-slurm"),
            lab::cache("prometheus"),
        ];
        let mut host = bash_on_a_bare_host(&first);
        for (name, _) in env::vars_os() {
            if SLURM_VARIABLES.iter().any(|stem| name.to_string_lossy().starts_with(stem)) {
                host.env_remove(name);
            }
        }
        host.args(["-c", script]);
        let output = host.current_dir(self.0.path()).stdin(Stdio::null()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// Runs fabvet with the site's `fabvet.toml`, if it has one, and never with the host's.
    pub fn run(&self, arguments: &str) -> Ran {
        let settings = if self.path("fabvet.toml").exists() { "fabvet.toml" } else { "/dev/null" };
        let time = fs::read_to_string(self.path(".clock")).ok();
        let clock = time.as_deref().map(clock_at).unwrap_or_default();
        self.sh(&format!("{clock} fabvet --config {settings} {arguments}"))
    }

    /// From now on `run` finds this host's clock at that time, in UTC: "2026-01-01 12:00".
    pub fn set_clock(&self, time: &str) {
        self.write(".clock", time);
    }

    /// Runs bash on a terminal of this width, with no colour and no standard error.
    pub fn on_terminal(&self, columns: usize, script: &str) -> Ran {
        self.write(".typed", format!("stty cols {columns} rows 50\nexec 2>/dev/null\n{script}\n"));
        let ran = self.sh("NO_COLOR=1 script -qec 'bash .typed' /dev/null");
        Ran { out: ran.out.replace("\r\n", "\n"), ..ran }
    }

    /// Runs fabvet on the nodes, each of which is an agent started in its own folder.
    pub fn on(&self, nodes: &str, arguments: &str) -> Ran {
        let launcher = "env -C {node} NVML_SCENARIO=.nvml CUDA_SCENARIO=.cuda";
        let nvml = lab::compiled_nvml("").map(|path| format!("--nvml-lib {}", path.display()));
        // Without the double, a library that cannot load keeps the host's own out of the test.
        let nvml = nvml.unwrap_or("--nvml-lib /dev/null".into());
        self.run(&format!(
            "{arguments} -w '{nodes}' --launcher '{launcher}' --sysfs /proc/self/cwd/sys {nvml}"
        ))
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.out, self.err);
        self
    }

    /// The text is on either stream, however its lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all = format!("{}\n{}", self.out, self.err);
        assert!(words(&all).contains(&words(text)), "no \"{text}\" in\n{all}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let all = format!("{}\n{}", self.out, self.err);
        assert!(!all.contains(text), "\"{text}\" in\n{all}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let parsed = serde_json::from_str(&self.out);
        parsed.unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.out, self.err))
    }

    /// The rows of a CSV file, each by its headings.
    #[track_caller]
    pub fn rows(&self) -> Vec<BTreeMap<String, String>> {
        let mut reader = csv::Reader::from_reader(self.out.as_bytes());
        reader.deserialize().map(|row| row.unwrap()).collect()
    }

    /// The findings above info are these, each as "SEVERITY ID NODE,NODE".
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let report = self.json();
        let above_info = list(&report["findings"]).filter(|finding| finding["severity"] != "info");
        let line = |finding: &Value| {
            let nodes: Vec<_> = list(&finding["nodes"]).map(text).collect();
            let severity = text(&finding["severity"]);
            let id = text(&finding["id"]);
            format!("{severity} {id} {}", nodes.join(",")).trim().to_owned()
        };
        let found: Vec<_> = above_info.map(line).collect();
        assert_eq!(found, expected, "{:#}", report["findings"]);
        self
    }

    /// The one finding with this id.
    #[track_caller]
    pub fn finding(&self, id: &str) -> Value {
        let report = self.json();
        let found: Vec<_> = list(&report["findings"]).filter(|f| f["id"] == id).collect();
        assert_eq!(found.len(), 1, "{id} in {:#}", report["findings"]);
        found[0].clone()
    }
}

#[track_caller]
pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A finding's ports, each as "NAME/PORT".
pub fn ports(finding: &Value) -> Vec<String> {
    list(&finding["ports"])
        .map(|port| format!("{}/{}", text(&port["name"]), port["port"]))
        .collect()
}

/// A topology file without its comments and indentation.
pub fn content(yaml: &str) -> String {
    let lines = yaml.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.collect::<Vec<_>>().join(" ")
}
