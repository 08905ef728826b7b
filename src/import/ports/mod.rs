//! `ibstat`, `ibstatus` and `ibv_devinfo`, whole or cut down by grep. Each lists a node's ports as
//! `key: value` lines under a heading, with no counters.

mod fields;
pub mod rdma_link;
mod tools;

use crate::model::ids::NodeName;
use crate::model::port::{Adapter, Port};
use crate::model::snapshot::Reading;
use crate::model::text::{ParseError, key};
use crate::model::value::Value;
use tools::Heading;
pub use tools::{IBSTAT, IBSTATUS, IBV_DEVINFO, Tool};

const TOOLS: [&Tool; 3] = [&IBSTAT, &IBSTATUS, &IBV_DEVINFO];

/// Whether the text has the output of any of the three.
pub fn are_listed(text: &str) -> bool {
    TOOLS.iter().any(|tool| tool.recognises(text))
}

/// With what its name alone says.
fn adapter(name: &str) -> Adapter {
    Adapter {
        name: name.into(),
        management: name.starts_with("smi"),
        software: name.starts_with("rxe") || name.starts_with("siw"),
        ..Adapter::default()
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn pair(line: &str) -> Option<(String, &str)> {
    line.split_once(':').map(|(name, value)| (key(name), value.trim()))
}

/// Someone may have put a remark between a heading and its keys.
fn has_keys<'a>(below: impl Iterator<Item = &'a str>) -> bool {
    below.take(3).filter_map(pair).any(|(name, _)| fields::is_known(&name))
}

impl Tool {
    /// A heading with one of the tools' own keys below it.
    pub fn recognises(&self, text: &str) -> bool {
        let mut lines = lines(text);
        while let Some(line) = lines.next() {
            if matches!((self.heading)(line), Some(Heading::Adapter(..))) && has_keys(lines.clone())
            {
                return true;
            }
        }
        false
    }

    pub fn read(&self, text: &str, node: NodeName) -> Result<Reading, ParseError> {
        let mut list = List::default();
        let mut lines = lines(text);
        while let Some(line) = lines.next() {
            match (self.heading)(line) {
                // A message that repeats a heading does not list that adapter again.
                Some(Heading::Adapter(name, None))
                    if list.has(name) && !has_keys(lines.clone()) => {}
                Some(Heading::Adapter(name, port)) => list.open(name, port),
                Some(Heading::Failure(name)) => list.fail(name, self.name, line),
                None if TOOLS.iter().any(|other| (other.heading)(line).is_some()) => {
                    list.is_open = false
                }
                None => list.add(line),
            }
            super::bounds::ADAPTERS.check(list.adapters.len(), 1)?;
        }
        let last_line = text.lines().count();
        if list.is_cut_off(self) {
            return Err(ParseError::new(last_line, format!("{}'s output is cut off", self.name)));
        }
        if !list.ports().any(|port| port.state.was_asked()) {
            let cause = format!("these lines of {} hold no port's state; give them all", self.name);
            return Err(ParseError::new(last_line, cause));
        }
        let ports = list.adapters.iter_mut().filter_map(|adapter| adapter.ports.get_mut());
        // grep can keep a width and drop its speed.
        for port in ports.flatten().filter(|port| port.rate.get().is_some_and(fields::is_half)) {
            port.rate = Value::NotRead;
        }
        Ok(Reading { adapters: Value::Read(list.adapters), ..Reading::new(node, self.source) })
    }
}

#[derive(Default)]
struct List {
    adapters: Vec<Adapter>,
    /// The lines that come belong to the last adapter.
    is_open: bool,
    /// The line before was this tool's. Other tools have keys of the same names.
    is_unbroken: bool,
    /// How many ports the last adapter says it has.
    declared_ports: usize,
    /// A line was seen that nobody would grep for.
    is_unfiltered: bool,
}

impl List {
    fn ports(&self) -> impl DoubleEndedIterator<Item = &Port> {
        self.adapters.iter().filter_map(|adapter| adapter.ports.get()).flatten()
    }

    fn has(&self, name: &str) -> bool {
        self.adapters.iter().any(|adapter| adapter.name == name)
    }

    /// Where an adapter or a port is listed twice, the later stands.
    fn open(&mut self, name: &str, port: Option<u8>) {
        let earlier = self.adapters.extract_if(.., |adapter| adapter.name == name).last();
        let ports = earlier.as_ref().and_then(|adapter| adapter.ports.get());
        let others =
            ports.into_iter().flatten().filter(|other| port.is_some_and(|n| n != other.number));
        let own = port.map(|number| Port { number, ..Port::default() });
        self.adapters.push(Adapter {
            ports: Value::Read(others.cloned().chain(own).collect()),
            ..adapter(name)
        });
        self.is_open = true;
        self.is_unbroken = true;
        self.declared_ports = 0;
    }

    fn fail(&mut self, name: &str, tool: &str, line: &str) {
        self.open(name, None);
        self.is_open = false;
        if let Some(adapter) = self.adapters.last_mut() {
            let why = line.rsplit(": ").next().unwrap_or(line);
            adapter.ports = Value::Unreadable(format!("{tool} failed: {why}"));
        }
    }

    fn add(&mut self, line: &str) {
        let Some(adapter) = self.adapters.last_mut().filter(|_| self.is_open) else { return };
        let Some((name, value)) = pair(line).filter(|(name, _)| fields::is_known(name)) else {
            self.is_unbroken = false;
            return;
        };
        let was_unbroken = std::mem::replace(&mut self.is_unbroken, true);
        self.is_unfiltered |= ["hardwareversion", "hwver", "smlid"].contains(&&*name);
        if ["numberofports", "physportcnt"].contains(&&*name) {
            self.declared_ports = value.parse().unwrap_or(0);
        }
        let Some(ports) = adapter.ports.get_mut() else { return };
        let has_room = was_unbroken || ports.len() < self.declared_ports;
        let has_state = ports.last().is_none_or(|port| port.state.was_asked());
        let number = match fields::port_number(&name, value) {
            // grep can leave out the ports' own lines.
            None if name == "state" && has_state && was_unbroken => {
                u8::try_from(ports.len() + 1).ok()
            }
            number => number,
        };
        if has_room && ports.iter().all(|port| Some(port.number) != number) {
            ports.extend(number.map(|number| Port { number, ..Port::default() }));
        }
        match ports.last_mut() {
            Some(port) => fields::set_port(port, &name, value),
            None => fields::set_adapter(adapter, &name, value),
        }
    }

    /// The last port lacks what the one before it has, or what the tool always prints.
    fn is_cut_off(&self, tool: &Tool) -> bool {
        let Some(own) = self.adapters.last().and_then(|adapter| adapter.ports.get()) else {
            return false;
        };
        let mut earlier = self.ports().rev().skip(1);
        let Some(last) = own.last() else {
            return self.is_unfiltered || self.ports().next().is_some();
        };
        let is_short = tool.lists_every_port && own.len() < self.declared_ports;
        self.is_unfiltered && (is_short || !(tool.is_whole)(last))
            || earlier.next().is_some_and(|before| values(last) < values(before))
    }
}

/// How many of the values that are judged the text gives.
fn values(port: &Port) -> usize {
    let given = [port.state.was_asked(), port.rate.was_asked(), port.link_layer.was_asked()];
    given.into_iter().filter(|is_given| *is_given).count()
}
