//! Trays that have left their rack's NVLink partition, racks that are divided, and `--remove`.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::racks::{Racks, number};
use crate::support::{Ran, list, text};

const WRITE: &str = "topology --json -o t.yaml";
const STRAY: &str = "critical nvlink-stray-tray sim0007";
const OTHER_CLUSTER: &str = "00000000-0000-0000-0000-000000000099";

impl Racks {
    fn set_fabric(mut self, trays: RangeInclusive<u32>, field: &str, value: &Value) -> Self {
        for gpu in self.snapshot.last_gpus(|node| trays.contains(&number(node))) {
            gpu["fabric"]["read"][field] = value.clone();
        }
        self
    }

    fn clique(self, trays: RangeInclusive<u32>, clique: u32) -> Self {
        self.set_fabric(trays, "clique", &json!(clique))
    }

    fn failed_copies_of(mut self, node: &str, kind: &str) -> Self {
        for copy in self.snapshot.copies() {
            if (copy["gpu"]["node"] == node) != (copy["peer"]["node"] == node) {
                copy["rates"] = Value::Null;
                copy["error"] = json!({"kind": kind, "at": copy["gpu"], "text": "invalid handle"});
            }
        }
        self
    }
}

/// Each block as "NAME HEALTH USABLE/EXPECTED NODES".
pub fn blocks(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| {
        let name = text(&it["name"]);
        let health = text(&it["health"]);
        let nodes = list(&it["nodes"]).count();
        format!("{name} {health} {}/{} {nodes}", it["usable_nodes"], it["expected_nodes"])
    };
    list(&ran.json()["blocks"]).map(line).collect()
}

#[test]
fn a_stray_tray_is_one_finding_and_stays_in_its_block() {
    let by_clique = Racks::new().clique(7..=7, 7);
    let by_cluster = Racks::new().set_fabric(7..=7, "cluster_uuid", &json!(OTHER_CLUSTER));
    for (racks, words) in [(by_clique, "clique 7, beside 17 trays"), (by_cluster, OTHER_CLUSTER)] {
        let racks = racks.failed_copies_of("sim0007", "failed");
        racks.run("check --json").finds(&[STRAY]).says(words);
        assert_eq!(racks.run("check --format csv").rows().len(), 1);
        let ran = racks.run(WRITE).finds(&[STRAY]);
        assert_eq!(blocks(&ran), ["block01 degraded 17/18 18", "block02 healthy 18/18 18"]);
        racks.run("verify t.yaml --json").finds(&[STRAY]);
    }
}

#[test]
fn a_stray_tray_hides_no_corrupt_copy() {
    let racks = Racks::new().clique(7..=7, 7).failed_copies_of("sim0007", "corrupt");
    racks.run("check --json").says("nvlink-stray-tray").says("nvlink-copy-corrupt");
}

#[test]
fn the_others_imex_is_not_blamed_for_a_stray_and_still_is_for_another_tray() {
    let racks = Racks::new().clique(7..=7, 7);
    racks.run("check");
    for (members, expected) in
        [("6", &[STRAY][..]), ("6,9", &[STRAY, "critical imex-domain sim0010"][..])]
    {
        let edit = format!(
            r#"(.readings[] | select(.node <= "sim0018") | .imex.status.read | select(.))
               |= (.state = "DEGRADED" | .members[{members}].state = "UNAVAILABLE")"#
        );
        racks.site.write("edit", edit);
        racks.site.sh("jq -f edit now >cut").exits(0);
        racks.site.run("check --json --from cut").finds(expected);
    }
}

#[test]
fn two_or_three_strays_stay_in_their_block_too() {
    for (racks, usable) in [
        (Racks::new().clique(7..=8, 7), 16),
        (Racks::new().clique(1..=1, 7).clique(18..=18, 7), 16),
        (Racks::new().clique(3..=3, 7).clique(9..=9, 8).clique(18..=18, 9), 15),
    ] {
        let ran = racks.run(WRITE).never_says("imex-").says("nvlink-stray-tray");
        assert_eq!(blocks(&ran)[0], format!("block01 degraded {usable}/18 18"));
        assert_eq!(blocks(&ran).len(), 2);
    }
}

#[test]
fn a_rack_that_is_divided_on_purpose_gives_its_blocks_and_no_alarm() {
    for second in [9, 6, 4, 2] {
        let racks = Racks::new().only(1..=18).clique(19 - second..=18, 7);
        racks.run("check --json").exits(0).finds(&[]);
        let first = 18 - second;
        let expected = [
            format!("block01 healthy {first}/{first} {first}"),
            format!("block02 healthy {second}/{second} {second}"),
        ];
        assert_eq!(blocks(&racks.run(WRITE).finds(&[])), expected);
        racks.run("verify t.yaml --json").finds(&[]);
    }
}

#[test]
fn a_divided_rack_that_lacks_a_tray_is_short() {
    let ran = Racks::new().only(1..=17).clique(10..=17, 7).run(WRITE);
    assert_eq!(blocks(&ran), ["block01 degraded 9/10 9", "block02 degraded 8/9 8"]);
}

#[test]
fn a_stray_of_a_divided_rack_joins_its_neighbours() {
    let ran = Racks::new().only(1..=18).clique(10..=18, 2).clique(7..=7, 7).run(WRITE);
    assert_eq!(blocks(&ran.finds(&[STRAY])), ["block01 degraded 8/9 9", "block02 healthy 9/9 9"]);
}

#[test]
fn imex_lists_or_the_settings_say_that_one_tray_is_meant_to_stand_apart() {
    let racks = Racks::new().only(1..=18).clique(7..=7, 7);
    racks.site.write("meant.toml", "[limits]\nnvlink_stray_trays = 0\n");
    racks.run("check --json --config meant.toml").finds(&[]);
    let edit = r#".readings[] |= if .imex == null then .
        elif .node == "sim0007" then .imex.node_list.read |= [.[6]]
        else .imex.node_list.read |= del(.[6]) end"#;
    racks.site.write("edit", edit);
    racks.site.sh("jq -f edit now >apart").exits(0);
    racks.site.run("check --json --from apart").finds(&[]);
}

#[test]
fn with_few_trays_read_a_stray_is_a_guess_or_cannot_be_told() {
    let read = |trays| Racks::new().clique(7..=7, 7).only(trays).run("check --json");
    read(1..=15).finds(&[STRAY]);
    read(1..=7).finds(&["warning nvlink-stray-tray sim0007"]).says("probably in the wrong");
    read(5..=7).finds(&[]);
    read(7..=7).finds(&[]);
}

#[test]
fn only_a_reading_beside_its_mates_proves_the_repair() {
    let racks = Racks::new().clique(7..=7, 7);
    let site = &racks.site;
    site.run(&format!("{WRITE} --from sound")).exits(0);
    racks.run(WRITE).exits(0).finds(&[STRAY]);
    let mut alone = site.snapshot("later");
    alone.keep_nodes(|node| node == "sim0007");
    alone.save(site, "alone");
    site.run(&format!("{WRITE} --from alone")).says("nvlink-stray-tray");
    let ran = site.run(&format!("{WRITE} --from later")).exits(0).finds(&[]);
    assert_eq!(blocks(&ran), ["block01 healthy 18/18 18", "block02 healthy 18/18 18"]);
}

#[test]
fn the_block_that_a_division_left_empty_can_be_removed() {
    let racks = Racks::new().clique(10..=18, 7);
    racks.run(WRITE).exits(0);
    let again =
        |options| racks.site.run(&format!("{WRITE} --from later --accept-changes {options}"));
    again("--remove block03").exits(3).says("that block holds sim[0019-0036]");
    let ran = again("--remove block02").exits(0);
    assert_eq!(blocks(&ran), ["block01 healthy 18/18 18", "block03 healthy 18/18 18"]);
    assert_eq!(blocks(&again("").exits(0)).len(), 2);
}

#[test]
fn removing_what_is_not_there_is_an_error_and_changes_nothing() {
    let racks = Racks::new();
    racks.run(&format!("{WRITE} --placeholder block03")).exits(0);
    let before = racks.site.read("t.yaml");
    for (names, unknown) in [("block09", "block09"), ("block03,sim[0036-0037]", "sim0037")] {
        let ran = racks.run(&format!("{WRITE} --remove '{names}'"));
        ran.exits(3).says(&format!("--remove {unknown}: neither"));
        assert_eq!(racks.site.read("t.yaml"), before);
    }
    racks.site.run("topology -o t.yaml --from sound --remove block03").exits(0);
    assert!(!racks.site.read("t.yaml").contains("block03"));
}

#[test]
fn with_higher_sizes_padding_takes_a_removed_blocks_place() {
    let racks = Racks::new();
    racks.run(&format!("{WRITE} --levels 36")).exits(0);
    let ran = racks.run(&format!("{WRITE} --remove 'block01,sim[0001-0018]'")).exits(0);
    assert_eq!(blocks(&ran), ["padding01 unknown 0/18 0", "block02 healthy 18/18 18"]);
    racks.run(&format!("{WRITE} --remove padding01")).exits(3).says("fills a group");
}

#[test]
fn a_few_trays_that_are_read_alone_do_not_give_their_block_a_new_domain() {
    for (trays, clique) in [(7..=7, "32766"), (7..=9, "32766"), (7..=12, "7"), (1..=18, "7")] {
        let racks = Racks::new().clique(trays.clone(), 7).only(trays);
        racks.site.run("topology -o t.yaml --from sound").exits(0);
        let report = racks.run(WRITE).exits(0).json();
        let domain = text(&report["blocks"][0]["domain"]);
        assert!(domain.ends_with(clique), "{domain}");
        assert!(racks.site.read("t.yaml").contains(domain), "{domain}");
    }
}
