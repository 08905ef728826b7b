//! What must have been shown of a node for its block to be verified.

use super::Verdict;
use super::proof::{Lack, Sought};
use crate::fabric::Fabric;
use crate::model::check::Check;
use crate::model::ids::NodeName;

impl Verdict {
    /// The checks that a node lacks for its block to be verified. Copies are among them once any
    /// have crossed nodes, so that a tray that was left out does not pass on its neighbours' word.
    pub fn unverified<'a>(
        &self,
        fabric: &'a Fabric<'a>,
        node: &NodeName,
    ) -> impl Iterator<Item = (Check, Lack)> {
        let copies = self.coverage.ran_anywhere(Check::FabricCopies).then_some(Check::Copies);
        Check::TO_VERIFY.into_iter().chain(copies).filter_map(move |check| {
            let sought = Sought { must_be_dated: true, ..Sought::new(check, node) };
            self.could_see(fabric, &sought).err().map(|lack| (check, lack))
        })
    }
}
