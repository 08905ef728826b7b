//! A hall of 1,024 optical links, and what happens to all of them: warmth, firmware and repairs.

use fastrand::Rng;

use super::link::{Fade, Link, Part, between};

pub const DAYS: f64 = 30.0;
pub const LEAVES: usize = 16;
/// Half of a leaf's links go to hosts, and half to spines.
pub const LINKS: usize = 64 * LEAVES;

pub struct Hall {
    rng: Rng,
    pub links: Vec<Link>,
    /// Registers give whole dBm, and telemetry gives more.
    pub has_whole_dbm: bool,
    day: f64,
    /// Degrees up and down in a day, and when they peak.
    daily_c: f64,
    warmest_at: f64,
    /// For some days one leaf's rack, or with None the whole hall, is 10 degrees warmer.
    heat: (std::ops::Range<f64>, Option<usize>),
    /// The day on which the switches get new firmware, and the powers of ten by which it moves their raw rates.
    firmware: Option<(f64, f64)>,
}

impl Hall {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut links = Vec::from_iter((0..LINKS).map(|_| Link::new(&mut rng)));
        for _ in 0..12 {
            links[rng.usize(..LINKS)].fade = Some(Fade::new(&mut rng));
        }
        // Now and then the modules of half a leaf are of one bad batch.
        if rng.u8(..10) == 0 {
            let first = 64 * rng.usize(..LEAVES);
            for link in &mut links[first..first + 32] {
                link.fade = Some(Fade { part: Part::Laser, end: 1, ..Fade::new(&mut rng) });
            }
        }
        let hot_from = between(&mut rng, 3.0, 40.0);
        let hot_days = hot_from..hot_from + between(&mut rng, 0.5, 6.0);
        let firmware = (between(&mut rng, 3.0, 28.0), between(&mut rng, -1.0, 1.7));
        Self {
            links,
            has_whole_dbm: rng.bool(),
            day: -0.25,
            daily_c: between(&mut rng, 1.0, 6.0),
            warmest_at: rng.f64(),
            heat: (hot_days, rng.bool().then(|| rng.usize(..LEAVES))),
            firmware: (rng.u8(..3) == 0).then_some(firmware),
            rng,
        }
    }

    pub fn live_until(&mut self, day: f64) {
        let days = self.day..day;
        self.day = day;
        let by_day = self.daily_c * (std::f64::consts::TAU * (day - self.warmest_at)).cos();
        for (place, link) in self.links.iter_mut().enumerate() {
            let (hot_days, rack) = &self.heat;
            let is_hot = hot_days.contains(&day) && rack.is_none_or(|leaf| leaf == place / 64);
            if let Some((_, powers)) = self.firmware.filter(|(on, _)| days.contains(on)) {
                let on_switches = if place % 64 < 32 { 1.. } else { 0.. };
                for end in &mut link.ends[on_switches] {
                    end.take_firmware(powers);
                }
            }
            link.live(&days, by_day + if is_hot { 10.0 } else { 0.0 }, &mut self.rng);
        }
    }
}
