//! One optical link: its light, the errors that follow from it, and the ways in which it fades.

use std::ops::Range;

use fastrand::Rng;

pub const LANES: usize = 4;
pub const LEAST_DBM: f64 = -8.0;
/// The raw error rate, as a power of ten, from which FEC loses packets.
const LOSSY: f64 = -4.0;
const POWERS_PER_DB: f64 = 0.55;
const POWERS_PER_DEGREE: f64 = 0.03;
const DB_PER_DEGREE: f64 = 0.04;

pub struct Link {
    /// The host's or the spine's, and then the leaf's.
    pub ends: [End; 2],
    pub fade: Option<Fade>,
    /// The day of its first lost packet.
    pub lost_on: Option<f64>,
    /// Its readings scatter this many times as much as most links' do.
    noise: f64,
}

#[derive(Clone, Default)]
pub struct End {
    pub module: u32,
    sound_sent_dbm: [f64; LANES],
    /// Of the fibre towards it.
    loss_db: f64,
    sound_rate: f64,
    sound_c: f64,
    /// Its raw rate, summed over the days that it has counted.
    errors: f64,
    pub days_counted: f64,
    /// As they were last read.
    pub sent_dbm: [f64; LANES],
    pub received_dbm: [f64; LANES],
    pub celsius: f64,
    pub lost_packets: u64,
}

pub struct Fade {
    pub part: Part,
    /// The end that has the laser or the receiver, or from which the fibre leads.
    pub end: usize,
    /// None is all of them.
    pub lane: Option<usize>,
    pub starts_on: f64,
    /// Until it loses packets, at the hall's mean temperature.
    pub days: f64,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Laser,
    Fibre,
    Receiver,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Steady,
    Quickening,
    Slowing,
    Steps(u8),
}

pub fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

/// Close to a normal distribution with a deviation of 1, out to four of them.
fn scatter(rng: &mut Rng) -> f64 {
    ((0..6).map(|_| rng.f64()).sum::<f64>() - 3.0) * std::f64::consts::SQRT_2
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Laser => "Lasers",
            Self::Fibre => "Fibres",
            Self::Receiver => "Receivers",
        }
    }
}

impl Fade {
    pub fn new(rng: &mut Rng) -> Self {
        let steps = Shape::Steps(rng.u8(2..5));
        let days = between(rng, 2.0, 25.0);
        Self {
            part: [Part::Laser, Part::Laser, Part::Fibre, Part::Fibre, Part::Receiver]
                [rng.usize(..5)],
            end: rng.usize(..2),
            lane: rng.bool().then(|| rng.usize(..LANES)),
            starts_on: between(rng, 2.0, 29.0 - days),
            days,
            shape: [Shape::Steady, Shape::Quickening, Shape::Slowing, steps][rng.usize(..4)],
        }
    }

    /// The share of the link's margin that is gone.
    fn share(&self, day: f64) -> f64 {
        let time = ((day - self.starts_on) / self.days).clamp(0.0, 1.1);
        match self.shape {
            Shape::Steady => time,
            Shape::Quickening => time * time,
            Shape::Slowing => time.sqrt(),
            Shape::Steps(steps) => (time * f64::from(steps)).floor() / f64::from(steps),
        }
    }
}

impl End {
    /// The rates are spread as those of a real fabric of 30,458 ports are: a median of 4e-9, and one
    /// in a hundred above 1e-7.
    fn new(module: u32, rng: &mut Rng) -> Self {
        let dbm = 2.0 + 0.5 * scatter(rng);
        let sound_rate = -8.4 + 0.6 * scatter(rng);
        let days_counted = between(rng, 0.1, 100.0);
        Self {
            module,
            sound_sent_dbm: std::array::from_fn(|_| dbm + 0.3 * scatter(rng)),
            loss_db: between(rng, 0.5, 2.0),
            sound_rate,
            sound_c: between(rng, 42.0, 52.0),
            errors: 10f64.powf(sound_rate) * days_counted,
            days_counted,
            ..Self::default()
        }
    }

    fn clear(&mut self) {
        self.errors = 0.0;
        self.days_counted = 0.0;
    }

    pub fn take_firmware(&mut self, powers: f64) {
        self.sound_rate = (self.sound_rate + powers).min(-6.0);
        self.clear();
    }

    pub fn raw_rate(&self) -> f64 {
        self.errors / self.days_counted
    }
}

impl Link {
    pub fn new(rng: &mut Rng) -> Self {
        let noise = if rng.u8(..50) == 0 { between(rng, 3.0, 6.0) } else { 1.0 };
        Self { ends: [End::new(0, rng), End::new(0, rng)], fade: None, lost_on: None, noise }
    }

    /// In a month about one link in a hundred gets a new module, and one in eight has its counters cleared.
    pub fn live(&mut self, days: &Range<f64>, warmer_c: f64, rng: &mut Rng) {
        let side = rng.usize(..2);
        match (rng.f64() * 3000.0 / (days.end - days.start)) as u32 {
            0 if self.fade.is_none() => {
                self.ends[side] = End::new(self.ends[side].module + 1, rng);
                self.ends[side].clear();
                self.ends[1 - side].clear();
            }
            1..13 => self.ends[side].clear(),
            _ => {}
        }
        for side in 0..2 {
            self.shine(side, days, warmer_c, rng);
        }
    }

    /// The light that one end sends, and what the other makes of it.
    fn shine(&mut self, sender: usize, days: &Range<f64>, warmer_c: f64, rng: &mut Rng) {
        let receiver = 1 - sender;
        let fade = self.fade.as_ref();
        let fade = fade.filter(|it| (it.end == receiver) == (it.part == Part::Receiver));
        let margin = LOSSY - self.ends[receiver].sound_rate;
        let [was, gone] = [days.start, days.end].map(|day| fade.map_or(0.0, |it| it.share(day)));
        for lane in 0..LANES {
            let part = fade.filter(|it| it.lane.is_none_or(|own| own == lane)).map(|it| it.part);
            let db = gone * margin / POWERS_PER_DB;
            let sent = self.ends[sender].sound_sent_dbm[lane]
                - DB_PER_DEGREE * warmer_c
                - if part == Some(Part::Laser) { db } else { 0.0 };
            let loss =
                self.ends[receiver].loss_db + if part == Some(Part::Fibre) { db } else { 0.0 };
            let wild = if rng.u32(..20_000) == 0 { between(rng, -9.0, 3.0) } else { 0.0 };
            self.ends[sender].sent_dbm[lane] = sent + 0.05 * self.noise * scatter(rng);
            self.ends[receiver].received_dbm[lane] =
                sent - loss + wild + 0.12 * self.noise * scatter(rng);
        }
        let end = &mut self.ends[receiver];
        let weather = POWERS_PER_DEGREE * warmer_c + 0.08 * self.noise * scatter(rng);
        let rate = end.sound_rate + weather + margin * (was + gone) / 2.0;
        end.errors += 10f64.powf(rate) * (days.end - days.start);
        end.days_counted += days.end - days.start;
        end.celsius = end.sound_c + warmer_c + 0.5 * scatter(rng);
        // It is dated by the step's start, which is the earliest that it can have been.
        if fade.is_some() && end.sound_rate + weather + margin * gone >= LOSSY {
            self.lost_on.get_or_insert(days.start);
            end.lost_packets += 20;
        }
    }
}
