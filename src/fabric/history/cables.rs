//! What the past holds of a cable in the readings.

use crate::fabric::cable::{Cable, CableEnd};
use crate::past::LinkPast;

impl<'a> CableEnd<'a> {
    /// None if the port has been cabled elsewhere since.
    pub fn past(&self) -> Option<&'a LinkPast> {
        let past = self.fabric.past.link_at(&self.id)?;
        let far = self.in_subnet().and_then(|end| self.fabric.wiring.peers.get(&end));
        let is_same =
            past.ends.len() < 2 || far.is_none_or(|far| past.ends.contains(&(*far).into()));
        is_same.then_some(past)
    }
}

impl<'a> Cable<'a> {
    pub fn past(&self) -> Option<&'a LinkPast> {
        self.ends().find_map(CableEnd::past)
    }
}
