//! Forwarding tables as dump_fts and ibroute print them, and as OpenSM writes opensm-lfts.dump.

use std::collections::BTreeMap;

use crate::model::ids::Guid;
use crate::model::routes::{NO_ROUTE, NOT_READ, RouteDump, Table};
use crate::model::snapshot::Snapshot;
use crate::model::text::ParseError;

const HEADER: &str = "Unicast lids [";
const TOOL: &str = "forwarding table";
const HIGHEST_LID: u16 = 0xbfff;
/// Four times the tables of 25,000 adapters.
const MOST_ENTRIES: usize = 256 << 20;

pub fn recognises(text: &str) -> bool {
    text.contains(HEADER) && text.lines().any(|line| line.trim_start().starts_with(HEADER))
}

/// A table whose last line has not been read yet.
struct Open {
    table: Table,
    last_lid: u16,
    /// dump_fts and ibroute leave out the last LID when it is a multiple of 64.
    may_lose_last: bool,
    rows: usize,
}

fn number(text: &str) -> Option<u16> {
    match text.strip_prefix("0x") {
        Some(hex) => u16::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The hex number after this word.
fn guid_after(text: &str, word: &str) -> Option<Guid> {
    let digits = text.split_once(word)?.1.split(|c: char| !c.is_ascii_hexdigit()).next()?;
    // Fewer digits are the start of a line that was cut off.
    u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16).map(Guid)
}

fn header(rest: &str) -> Option<Open> {
    let (range, rest) = rest.split_once(']')?;
    let (first, last) = range.split_once('-')?;
    let last_lid = number(last).filter(|lid| *lid <= HIGHEST_LID)?;
    let first_lid = number(first).filter(|lid| *lid <= last_lid)?;
    let exits = vec![NOT_READ; first_lid.into()];
    Some(Open {
        table: Table { exits, ..Table::unread(guid_after(rest, " guid 0x")?) },
        last_lid,
        may_lose_last: last.starts_with("0x") && last_lid.is_multiple_of(64),
        rows: 0,
    })
}

impl Open {
    /// Gives the row's LID. A LID that the rows pass over has no route.
    fn row(&mut self, line: &str) -> Option<u16> {
        let mut words = line.split_whitespace();
        let lid = number(words.next()?).filter(|lid| *lid <= self.last_lid)?;
        // A port is printed with three digits, so fewer are the start of a line that was cut off.
        let port = words.next().filter(|port| port.len() == 3)?.parse().ok()?;
        let exits = &mut self.table.exits;
        exits.resize(exits.len().max(usize::from(lid) + 1), NO_ROUTE);
        exits[usize::from(lid)] = port;
        self.rows += 1;
        Some(lid)
    }

    fn finish(mut self) -> Table {
        let known = usize::from(self.last_lid) + usize::from(!self.may_lose_last);
        self.table.exits.resize(self.table.exits.len().max(known), NO_ROUTE);
        self.table
    }

    /// Nothing shows which rows it has lost, so no LID is known to have no route.
    fn cut_off(mut self) -> Table {
        for exit in self.table.exits.iter_mut().filter(|it| **it == NO_ROUTE) {
            *exit = NOT_READ;
        }
        Table { failure: Some("its table is cut off in the dump".into()), ..self.table }
    }
}

pub fn read(text: &str) -> Result<Snapshot, ParseError> {
    let mut tables = Vec::new();
    let mut owners = BTreeMap::new();
    let mut open = None::<Open>;
    let mut entries = 0;
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let bad_line = || ParseError::bad_line(text, number, TOOL);
        if let Some(rest) = line.strip_prefix(HEADER) {
            let next = header(rest).ok_or_else(bad_line)?;
            entries += usize::from(next.last_lid) + 1;
            if entries > MOST_ENTRIES {
                return Err(ParseError::new(
                    number,
                    format!("the tables have more than the limit of {MOST_ENTRIES} entries"),
                ));
            }
            tables.extend(open.replace(next).map(Open::cut_off));
        } else if let Some(table) = open.as_mut().filter(|_| line.starts_with("0x")) {
            let lid = table.row(line).ok_or_else(bad_line)?;
            if !owners.contains_key(&lid) {
                owners.extend(
                    guid_after(line, "portguid 0x").filter(|it| it.0 != 0).map(|it| (lid, it)),
                );
            }
        } else if line.ends_with("lids dumped") {
            // OpenSM gives its highest LID here, and the other tools their number of rows.
            let counted = line.split_once(" valid").and_then(|(count, _)| count.parse().ok());
            let has_lost_rows = open.as_ref().is_some_and(|table| counted > Some(table.rows));
            tables.extend(open.take().map(if has_lost_rows {
                Open::cut_off
            } else {
                Open::finish
            }));
        } else if open.is_some() && (line.contains("portguid") || line.starts_with("..")) {
            // A row that was masked or left out by hand must not read as a black hole.
            return Err(bad_line());
        }
    }
    tables.extend(open.map(Open::cut_off));
    let dump = RouteDump { tables, owners: owners.into_iter().collect() };
    Ok(Snapshot { route_dumps: vec![dump], ..Snapshot::default() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn printed(exits: &[u8]) -> String {
        let rows = (0..).zip(exits).filter(|(_, port)| **port != NO_ROUTE);
        let rows = rows.map(|(lid, port): (u16, _)| {
            format!("{lid:#06x} {port:03} : (Channel Adapter portguid {lid:#018x}: 'n{lid}')\n")
        });
        format!(
            "Unicast lids [0x0-{:#x}] of switch Lid 1 guid 0x0000000000000007 (leaf):\n{}{} valid lids dumped \n",
            exits.len() - 1,
            String::from_iter(rows.clone()),
            rows.count()
        )
    }

    fn table(text: &str) -> Result<Table, ParseError> {
        Ok(read(text)?.route_dumps.remove(0).tables.remove(0))
    }

    #[test]
    fn a_last_lid_that_the_tool_loses_is_unknown_and_no_hole() {
        let mut exits = vec![3; 65];
        exits[63] = NO_ROUTE;
        exits[64] = NO_ROUTE;
        let table = table(&printed(&exits)).unwrap();
        assert_eq!([62, 63, 64, 65].map(|lid| table.exit(lid)), [3, NO_ROUTE, NOT_READ, NOT_READ]);
    }

    #[test]
    fn a_row_that_a_copy_has_lost_is_unknown_and_no_hole() {
        let text = printed(&[1, 2, 3]);
        let kept = text.lines().filter(|line| !line.starts_with("0x0001"));
        assert_eq!(table(&Vec::from_iter(kept).join("\n")).unwrap().exits, [1, NOT_READ, 3]);
    }

    #[test]
    fn headers_that_ask_for_too_much_memory_are_refused() {
        let text =
            "Unicast lids [0-49151] of switch Lid 1 guid 0x0000000000000007 ('a'):\n".repeat(6000);
        assert!(read(&text).unwrap_err().cause.contains("limit of 268435456 entries"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), ..Default::default() })]

        #[test]
        fn a_dump_that_is_cut_anywhere_gives_no_wrong_entry(
            exits in prop::collection::vec(prop_oneof![0..65u8, Just(NO_ROUTE)], 2..60),
            share in 0.0..1.0,
        ) {
            let text = printed(&exits);
            prop_assert_eq!(&table(&text).unwrap().exits, &exits);
            let cut = &text[..HEADER.len().max((share * text.len() as f64) as usize)];
            if let Ok(table) = table(cut) {
                let is_right = |(lid, port): (u16, &u8)| [*port, NOT_READ].contains(&table.exit(lid));
                prop_assert!((0..).zip(&exits).all(is_right));
            }
        }
    }
}
