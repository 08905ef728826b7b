//! The demo's two racks, read again and again.

use super::Site;
use super::saved::VOCABULARY;

/// In a change, `$n` is the reading's place from 0. `crc` and `count` set a swept port's counter,
/// and `on_host` a node's own.
pub const MORE: &str = r#"
    def count($name; $port; $counter; $total): (last_sweep | swept($name; $port)).counters.read.values[$counter] = $total;
    def crc($name; $port; $total): count($name; $port; "port_rcv_errors"; $total);
    def on_host($node; $name; $counter; $total): (adapter($node; $name).ports.read[0].counters.read[$counter]) = $total;
    def unplug($name; $port): (last_sweep.devices[] | select(.description == $name).guid) as $guid
        | (last_sweep.links[] | select(.ends | any(. == {$guid, $port}))) as $link
        | last_sweep.links -= [$link]
        | reduce $link.ends[] as $tip (.; (last_sweep.devices[] | select(.guid == $tip.guid).ports[] | select(.number == $tip.port))
            |= (.state.read = "down" | .physical_state = "polling" | .counters = "not_read"));
"#;

/// The first reading is at this time.
pub const START: &str = "2026-01-01T00:00:00Z";

impl Site {
    /// Saves `count` snapshots of one reading each, this many minutes apart, as `FOLDER/000` and on.
    /// The clock then stands just after the last.
    pub fn series(&self, folder: &str, count: u32, minutes: u32, change: &str) -> &Self {
        self.saved("first", "only_first");
        let time = format!("(\"{START}\" | fromdate) + 60 * {minutes} * $n | todate");
        let program = format!("{VOCABULARY} {MORE} range({count}) as $n | at({time}) | {change}");
        for (place, snapshot) in self.jq(&program, "first").lines().enumerate() {
            self.write(&format!("{folder}/{place:03}"), format!("{snapshot}\n"));
        }
        let end =
            jiff::SignedDuration::from_mins((count * minutes).saturating_sub(minutes) as i64 + 5);
        let end = START.parse::<jiff::Timestamp>().unwrap() + end;
        self.set_clock(&end.strftime("%F %H:%M").to_string());
        self
    }

    /// The history `h`, of such a series in the folder `series`.
    pub fn recorded(&self, count: u32, minutes: u32, change: &str) -> &Self {
        self.series("series", count, minutes, change);
        self.run("record --history h --from series").exits(0);
        self
    }

    pub fn sql(&self, file: &str, query: &str) -> String {
        self.write("query", query);
        self.sh(&format!("sqlite3 -readonly {file} <query")).exits(0).out.trim().to_owned()
    }
}
