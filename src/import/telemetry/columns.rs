//! The fields of UFM Telemetry and of NMX-T, which are a CSV's columns, JSON's keys, and Prometheus's
//! metrics or labels.

use crate::model::text::key;

/// What a field tells of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Which port and which time a row is of.
    Key,
    /// What only NVLink's reader takes.
    Nvlink,
    /// Names, addresses, the far end and the rate.
    Wiring,
    State,
    Physical,
    /// One of the error counters of PortCounters, under its name in sysfs.
    Errors(&'static str),
    /// The same in 64 bits.
    WideErrors(&'static str),
    /// Any other counter.
    Count(&'static str),
}

macro_rules! columns {
    ($($group:expr => { $($column:ident $names:expr),* $(,)? })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Column { $($($column,)*)* }

        impl Column {
            pub const ALL: &[Self] = &[$($(Self::$column,)*)*];

            /// As the manuals and NVIDIA's code spell it, the commonest first.
            pub fn names(self) -> &'static [&'static str] {
                match self { $($(Self::$column => &$names,)*)* }
            }

            pub fn group(self) -> Group {
                use Group::*;
                match self { $($(Self::$column => $group,)*)* }
            }
        }
    };
}

// Of two columns for one counter, the first that a port has counts.
columns! {
    Key => {
        Guid ["Node_GUID"],
        Port ["Port_Number", "port_num"],
        Time ["timestamp", "ts"],
        HasPlanes ["has_plane_ports"],
    }
    Nvlink => {
        Chassis ["chassis_id"],
        Slot ["chassis_slot_index"],
        Tray ["tray_index"],
        Device ["device_num_on_tray"],
        Recoveries ["successful_recovery_events"],
        AllRecoveries ["total_successful_recovery_events"],
        EffectiveErrors ["Effective_Errors"],
    }
    Wiring => {
        PortGuid ["port_guid"],
        SystemGuid ["sys_image_guid", "system_image_guid"],
        Lid ["lid"],
        Label ["port_label"],
        Model ["Device_ID"],
        Description ["node_description", "node_desc"],
        FarGuid ["link_partner_node_guid"],
        FarPort ["link_partner_port_num"],
        FarDescription ["link_partner_description"],
        Speed ["Link_speed_active"],
        Width ["Link_width_active"],
    }
    State => {
        State ["logical_state"],
        PhysicalState ["phy_state"],
    }
    Physical => {
        Fec ["Active_FEC", "fec_mode_active"],
        RawBer ["Total_Raw_BER", "raw_ber"],
        EffectiveBer ["Effective_BER"],
        SymbolBer ["Symbol_BER"],
        TimeCounted ["Time_since_last_clear_Min"],
        Opcode ["Advanced_Status_Opcode", "status_opcode"],
        Message ["Status_Message"],
        Blame ["down_blame"],
        LocalReason ["local_reason_opcode"],
        RemoteReason ["remote_reason_opcode"],
        Serial ["Cable_SN"],
        Part ["Cable_PN"],
        Temperature ["Module_Temperature", "Temperature", "CableInfo.Temperature", "cable_temperature"],
        RxLow ["rx_power_low_th"], RxHigh ["rx_power_high_th"],
        Rx0 ["rx_power_lane_0"], Rx1 ["rx_power_lane_1"], Rx2 ["rx_power_lane_2"],
        Rx3 ["rx_power_lane_3"], Rx4 ["rx_power_lane_4"], Rx5 ["rx_power_lane_5"],
        Rx6 ["rx_power_lane_6"], Rx7 ["rx_power_lane_7"],
        Tx0 ["tx_power_lane_0"], Tx1 ["tx_power_lane_1"], Tx2 ["tx_power_lane_2"],
        Tx3 ["tx_power_lane_3"], Tx4 ["tx_power_lane_4"], Tx5 ["tx_power_lane_5"],
        Tx6 ["tx_power_lane_6"], Tx7 ["tx_power_lane_7"],
        Bin0 ["hist0"], Bin1 ["hist1"], Bin2 ["hist2"], Bin3 ["hist3"], Bin4 ["hist4"],
        Bin5 ["hist5"], Bin6 ["hist6"], Bin7 ["hist7"], Bin8 ["hist8"], Bin9 ["hist9"],
        Bin10 ["hist10"], Bin11 ["hist11"], Bin12 ["hist12"], Bin13 ["hist13"],
        Bin14 ["hist14"], Bin15 ["hist15"],
    }
    Errors("symbol_error") => {
        SymbolErrorCounter ["SymbolErrorCounter"],
        SymbolErrors ["Symbol_Errors", "phy_symbol_errors"],
    }
    Errors("link_error_recovery") => { Retrains ["LinkErrorRecoveryCounter"] }
    Errors("link_downed") => {
        LinkDowned ["LinkDownedCounter"],
        LinkDowns ["Link_Down"],
        LinkDownsIb ["Link_Down_IB"],
    }
    Errors("port_rcv_errors") => { RcvErrors ["PortRcvErrors", "Infiniband_RcvErrors_u_Errors"] }
    Errors("port_rcv_remote_physical_errors") => { Remote ["PortRcvRemotePhysicalErrors"] }
    Errors("port_rcv_switch_relay_errors") => { Relay ["PortRcvSwitchRelayErrors"] }
    Errors("port_xmit_discards") => { Discards ["PortXmitDiscards"] }
    Errors("port_xmit_constraint_errors") => { XmitRefused ["PortXmitConstraintErrors"] }
    Errors("port_rcv_constraint_errors") => { RcvRefused ["PortRcvConstraintErrors"] }
    Errors("local_link_integrity_errors") => { Integrity ["LocalLinkIntegrityErrors"] }
    Errors("excessive_buffer_overrun_errors") => { Overruns ["ExcessiveBufferOverrunErrors"] }
    Errors("VL15_dropped") => { Vl15 ["VL15Dropped"] }
    WideErrors("symbol_error") => { WideSymbolErrors ["SymbolErrorCounterExtended"] }
    WideErrors("link_error_recovery") => { WideRetrains ["LinkErrorRecoveryCounterExtended"] }
    WideErrors("link_downed") => { WideLinkDowns ["LinkDownedCounterExtended"] }
    WideErrors("port_rcv_errors") => { WideRcvErrors ["PortRcvErrorsExtended"] }
    WideErrors("port_rcv_remote_physical_errors") => { WideRemote ["PortRcvRemotePhysicalErrorsExtended"] }
    WideErrors("port_rcv_switch_relay_errors") => { WideRelay ["PortRcvSwitchRelayErrorsExtended"] }
    WideErrors("port_xmit_discards") => { WideDiscards ["PortXmitDiscardsExtended"] }
    WideErrors("port_xmit_constraint_errors") => { WideXmitRefused ["PortXmitConstraintErrorsExtended"] }
    WideErrors("port_rcv_constraint_errors") => { WideRcvRefused ["PortRcvConstraintErrorsExtended"] }
    WideErrors("local_link_integrity_errors") => { WideIntegrity ["LocalLinkIntegrityErrorsExtended"] }
    WideErrors("excessive_buffer_overrun_errors") => { WideOverruns ["ExcessiveBufferOverrunErrorsExtended"] }
    WideErrors("VL15_dropped") => { WideVl15 ["VL15DroppedExtended"] }
    Count("port_xmit_wait") => { WideWait ["PortXmitWaitExtended"], Wait ["PortXmitWait"] }
    Count("port_xmit_data") => { XmitData ["PortXmitDataExtended"] }
    Count("port_rcv_data") => { RcvData ["PortRcvDataExtended"] }
    Count("port_xmit_packets") => { XmitPackets ["PortXmitPktsExtended"] }
    Count("port_rcv_packets") => { RcvPackets ["PortRcvPktsExtended"] }
    Count("port_local_physical_errors") => { LocalPhysical ["PortLocalPhysicalErrors"] }
    Count("port_malformed_packet_errors") => { Malformed ["PortMalformedPacketErrors"] }
    Count("port_buffer_overrun_errors") => { BufferOverruns ["PortBufferOverrunErrors"] }
    Count("fec_uncorrectable_blocks") => { Uncorrectable ["PortFECUncorrectableBlockCounter"] }
    Count("fec_correctable_blocks") => { Correctable ["PortFECCorrectableBlockCounter"] }
    Count("fec_corrected_symbols") => { Corrected ["PortFECCorrectedSymbolCounter"] }
}

/// Columns, a bit for each.
pub type Set = u128;

const _: () = assert!(Column::ALL.len() <= Set::BITS as usize);

impl Column {
    /// Case and punctuation do not count. Nor does what a counter set puts around a name, as in
    /// `Infiniband_Link_Down_u_Errors`.
    pub fn named(name: &str) -> Option<Self> {
        Self::spelt(name).or_else(|| {
            let name = name.rsplit_once("_u_").map_or(name, |(name, _)| name);
            let bare = name.strip_prefix("Infiniband_")?;
            let spellings = [bare.into(), format!("Port{bare}"), format!("{bare}Counter")];
            spellings.iter().find_map(|name: &String| Self::spelt(name))
        })
    }

    fn spelt(name: &str) -> Option<Self> {
        let wanted = key(name);
        Self::ALL.iter().copied().find(|column| {
            column.names().iter().any(|name| {
                let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
                letters.map(|letter| letter.to_ascii_lowercase()).eq(wanted.bytes())
            })
        })
    }

    /// The name in sysfs of the counter that it is.
    pub fn counter(self) -> Option<&'static str> {
        match self.group() {
            Group::Errors(name) | Group::WideErrors(name) | Group::Count(name) => Some(name),
            Group::Key | Group::Nvlink | Group::Wiring | Group::State | Group::Physical => None,
        }
    }

    pub const fn bit(self) -> Set {
        1 << self as u32
    }

    /// This column and those after it, up to the last.
    pub fn to(self, last: Self) -> &'static [Self] {
        &Self::ALL[self as usize..=last as usize]
    }

    pub const fn set_to(self, last: Self) -> Set {
        (last.bit() - self.bit()) | last.bit()
    }
}

pub const WIRING: Set = Column::PortGuid.set_to(Column::Width);
pub const STATE: Set = Column::State.set_to(Column::PhysicalState);
pub const PHYSICAL: Set = Column::Fec.set_to(Column::Bin15);
pub const NARROW_ERRORS: Set = Column::SymbolErrorCounter.set_to(Column::Vl15);
pub const WIDE_ERRORS: Set = Column::WideSymbolErrors.set_to(Column::WideVl15);
pub const ERRORS: Set = NARROW_ERRORS | WIDE_ERRORS;
pub const COUNTERS: Set = Column::SymbolErrorCounter.set_to(Column::Corrected);

pub fn members(mut set: Set) -> impl Iterator<Item = Column> {
    std::iter::from_fn(move || {
        let column = *Column::ALL.get(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(column)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::{Class, Counter};

    #[test]
    fn each_name_is_of_one_column_and_each_counter_is_known() {
        for &column in Column::ALL {
            for name in column.names() {
                assert_eq!(Column::named(&name.to_uppercase()), Some(column));
            }
            assert!(column.counter().is_none_or(|it| Counter::named(it).class != Class::Other));
            let set = match column.group() {
                Group::Key | Group::Nvlink => !(WIRING | STATE | PHYSICAL | COUNTERS),
                Group::Wiring => WIRING,
                Group::State => STATE,
                Group::Physical => PHYSICAL,
                Group::Errors(_) => NARROW_ERRORS,
                Group::WideErrors(_) => WIDE_ERRORS,
                Group::Count(_) => COUNTERS & !ERRORS,
            };
            assert!(set & column.bit() != 0, "{column:?}");
        }
    }

    #[test]
    fn a_counter_sets_name_for_a_counter_is_known() {
        let names = ["Infiniband_XmitDiscards_u_Errors", "Infiniband_LinkDowned_u_Errors", "up"];
        let counters = names.map(|name| Column::named(name).and_then(Column::counter));
        assert_eq!(counters, [Some("port_xmit_discards"), Some("link_downed"), None]);
    }
}
