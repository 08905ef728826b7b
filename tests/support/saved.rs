//! Snapshots of the demo's two racks, changed by jq programs and no longer marked as simulated.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex};

use super::Site;

/// The demo reads at 0 and 60 s after its start, which `at` moves to another time.
pub const VOCABULARY: &str = r#"
    def at($start): (($start | fromdate) - ("2026-01-01T00:00:00Z" | fromdate)) as $shift
        | ([.readings[].time, .probes[].time, .subnets[].sweep.time, (.copies[]? | .time, .run)] | unique
            | map({key: ., value: ((.[:19] + "Z" | fromdate + $shift | todate)[:19] + .[19:])}) | from_entries) as $moved
        | .readings = [.readings[] | .time = $moved[.time] | if .boot then .boot.uptime_s += $shift else . end]
        | .probes = [.probes[] | .time = $moved[.time]]
        | .subnets = [.subnets[] | .sweep.time = $moved[.sweep.time]]
        | if .copies then .copies = [.copies[] | . + {time: $moved[.time], run: $moved[.run]}] else . end;
    def is_last: endswith(":01:00Z");
    def only_first: .probes = [] | del(.readings[], .subnets[] | select(.time // .sweep.time | is_last));
    def only_last: .probes = [] | del(.readings[], .subnets[] | select(.time // .sweep.time | is_last | not));
    def only_nodes(f): .subnets = [] | .readings |= map(select(.node | f))
        | .probes |= map(select((.from.node | f) and (.to.node | f)))
        | .copies |= map(select((.gpu.node | f) and (.peer.node | f)));
    def adapters: .adapters.read?[]?;
    def adapter($node; $name): .readings[] | select(.node == $node) | adapters | select(.name == $name);
    def last_readings: .readings[] | select(.time | is_last);
    def last_port($node; $name): last_readings | select(.node == $node) | adapters | select(.name == $name) | .ports.read[0];
    def last_rail($name): last_readings | adapters | select(.name == $name) | .ports.read[0];
    def down: .state.read = "down" | .physical_state.read = "polling";
    def swept($name; $port): .devices[] | select(.description == $name) | .ports[] | select(.number == $port);
    def last_sweep: .subnets[-1];
    def only_hosts: .subnets = [] | .probes = [];
    def only_sweeps: .readings = [] | .probes = [];
    def restart($leaf): (last_sweep | swept($leaf; range(1; 65)) | .counters.read? // empty).values.link_downed = 1;
"#;

/// 420 damaged packets reach sim0003 between the two readings.
pub const BURST: &str = r#"last_port("sim0003"; "mlx5_1").counters.read.port_rcv_errors = 420"#;
/// As many leave it, which only its leaf counts.
pub const LEAF_BURST: &str =
    r#"(last_sweep | swept("sim-leaf-01-1"; 3)).counters.read.values.port_rcv_errors = 420"#;
pub const AN_HOUR_LATER: &str = r#"at("2026-01-01T01:00:00Z")"#;

impl Site {
    /// Saves a healthy bring-up of two racks under this name, after the change.
    pub fn saved(&self, name: &str, change: &str) -> &Self {
        if !self.path("demo").exists() {
            self.healthy_demo();
        }
        let program = format!("{VOCABULARY} .simulated = false | {change}");
        self.write(name, self.jq(&program, "demo/snapshot.json"));
        self
    }

    /// Half of all calls repeat an earlier one, and jq takes longer than the commands under test. An
    /// output is kept once it is asked for twice, since all of them would take a gigabyte.
    pub(super) fn jq(&self, program: &str, file: &str) -> String {
        static OUTPUTS: Mutex<BTreeMap<u64, Option<String>>> = Mutex::new(BTreeMap::new());
        let mut hasher = DefaultHasher::new();
        (program, self.read(file)).hash(&mut hasher);
        let call = hasher.finish();
        let known = OUTPUTS.lock().unwrap().get(&call).cloned();
        if let Some(Some(output)) = known {
            return output;
        }
        self.write("program", program);
        let output = self.sh(&format!("jq -c -f program {file}")).exits(0).out;
        OUTPUTS.lock().unwrap().insert(call, known.map(|_| output.clone()));
        output
    }

    /// Writes the folder `demo`. Sites with no settings or clock of their own share one run.
    fn healthy_demo(&self) {
        const DEMO: &str = "demo --healthy --out demo";
        static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
            let site = Site::new();
            site.run(DEMO).exits(0);
            let paths = fs::read_dir(site.path("demo")).unwrap().map(|entry| entry.unwrap());
            let files = paths.map(|entry| {
                (format!("demo/{}", entry.file_name().display()), fs::read(entry.path()).unwrap())
            });
            files.collect()
        });
        if self.path("fabvet.toml").exists() || self.path(".clock").exists() {
            self.run(DEMO).exits(0);
        } else {
            for (name, content) in FILES.iter() {
                self.write(name, content);
            }
        }
    }
}
