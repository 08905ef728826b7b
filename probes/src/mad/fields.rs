//! Where each field lies, under libibmad's name for it. A test holds these against that library.

/// A big-endian field. Its offset counts bits from the start of its attribute, or of the datagram.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// libibmad's name for it, or for a register's field mstflint's.
    pub name: &'static str,
    pub offset: usize,
    pub bits: u32,
}

impl Field {
    /// The bytes that hold the field, and how many bits of the last lie past it.
    fn place(self) -> (std::ops::Range<usize>, usize) {
        let end = self.offset + self.bits as usize;
        (self.offset / 8..end.div_ceil(8), end.next_multiple_of(8) - end)
    }

    pub fn most(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Every field lies within a datagram, and callers check that they have a whole one.
    pub fn get(self, data: &[u8]) -> u64 {
        let (bytes, spare) = self.place();
        let bytes = data.get(bytes).unwrap_or_default();
        (bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)) >> spare) & self.most()
    }

    /// Fills a field that is still zero. A value that does not fit sticks at the maximum.
    pub fn set(self, data: &mut [u8], value: u64) {
        let (bytes, spare) = self.place();
        let word = (value.min(self.most()) << spare).to_le_bytes();
        let bytes = data.get_mut(bytes).unwrap_or_default();
        for (byte, part) in bytes.iter_mut().rev().zip(word) {
            *byte |= part;
        }
    }
}

macro_rules! fields {
    ($($name:ident $libibmad:ident $offset:literal $bits:literal,)*) => {
        $(pub const $name: Field = field(stringify!($libibmad), $offset, $bits);)*
        const NAMED: &[Field] = &[$($name),*];
    };
}

pub(super) const fn field(name: &'static str, offset: usize, bits: u32) -> Field {
    Field { name, offset, bits }
}

fields! {
    BASE_VERSION IB_MAD_BASEVER_F 0 8,
    CLASS IB_MAD_MGMTCLASS_F 8 8,
    CLASS_VERSION IB_MAD_CLASSVER_F 16 8,
    IS_RESPONSE IB_MAD_RESPONSE_F 24 1,
    METHOD IB_MAD_METHOD_F 25 7,
    RETURNING IB_DRSMP_DIRECTION_F 32 1,
    STATUS IB_DRSMP_STATUS_F 33 15,
    HOPS IB_DRSMP_HOPCNT_F 56 8,
    TRANSACTION IB_MAD_TRID_F 64 64,
    ATTRIBUTE IB_MAD_ATTRID_F 128 16,
    MODIFIER IB_MAD_ATTRMOD_F 160 32,
    M_KEY IB_MAD_MKEY_F 192 64,
    ROUTE_SOURCE IB_DRSMP_DRSLID_F 256 16,
    ROUTE_DESTINATION IB_DRSMP_DRDLID_F 272 16,

    NODE_TYPE IB_NODE_TYPE_F 16 8,
    PORT_COUNT IB_NODE_NPORTS_F 24 8,
    SYSTEM_GUID IB_NODE_SYSTEM_GUID_F 32 64,
    NODE_GUID IB_NODE_GUID_F 96 64,
    PORT_GUID IB_NODE_PORT_GUID_F 160 64,
    DEVICE_ID IB_NODE_DEVID_F 240 16,
    ENTRY_PORT IB_NODE_LOCAL_PORT_F 288 8,
    VENDOR_ID IB_NODE_VENDORID_F 296 24,

    LID IB_PORT_LID_F 128 16,
    MASTER_LID IB_PORT_SMLID_F 144 16,
    PORT_CAPABILITIES IB_PORT_CAPMASK_F 160 32,
    WIDTH IB_PORT_LINK_WIDTH_ACTIVE_F 248 8,
    STATE IB_PORT_STATE_F 260 4,
    PHYSICAL_STATE IB_PORT_PHYS_STATE_F 264 4,
    LMC IB_PORT_LMC_F 277 3,
    SPEED IB_PORT_LINK_SPEED_ACTIVE_F 280 4,
    NEIGHBOUR_MTU IB_PORT_NEIGHBOR_MTU_F 288 4,
    SPEED_EXTENDED_2 IB_PORT_LINK_SPEED_EXT_ACTIVE_2_F 449 2,
    PORT_CAPABILITIES_2 IB_PORT_CAPMASK2_F 480 16,
    SPEED_EXTENDED IB_PORT_LINK_SPEED_EXT_ACTIVE_F 496 4,
    VENDOR_SPEED IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F 120 8,
    FEC_CAPABILITIES IB_PORT_EXT_CAPMASK_F 0 32,
    FEC_MODE IB_PORT_EXT_FEC_MODE_ACTIVE_F 32 16,

    TOP_LID IB_SW_LINEAR_FDB_TOP_F 48 16,

    MANAGER_GUID IB_SMINFO_GUID_F 0 64,
    MANAGER_PRIORITY IB_SMINFO_PRIO_F 160 4,
    MANAGER_STATE IB_SMINFO_STATE_F 164 4,

    COUNTER_CAPABILITIES IB_CPI_CAPMASK_F 16 16,
    COUNTER_CAPABILITIES_2 IB_CPI_CAPMASK2_F 32 27,
    REDIRECT_SERVICE_LEVEL IB_CPI_REDIRECT_SL_F 200 4,
    REDIRECT_LID IB_CPI_REDIRECT_LID_F 224 16,
    REDIRECT_QUEUE_PAIR IB_CPI_REDIRECT_QP_F 264 24,
    REDIRECT_Q_KEY IB_CPI_REDIRECT_QKEY_F 288 32,
    PORT_SELECT IB_PC_PORT_SELECT_F 8 8,
}

/// The vendor's class has its key where subnet management has the M_Key.
pub const VENDOR_KEY: Field = M_KEY;

/// Counters, under sysfs's name where it has one.
pub type Layout = [(&'static str, Field)];

macro_rules! layout {
    ($($name:literal $libibmad:ident $offset:literal $bits:literal,)*) => {
        &[$(($name, field(stringify!($libibmad), $offset, $bits))),*]
    };
}

/// Of PortCounters.
pub const ERRORS: &Layout = layout! {
    "symbol_error" IB_PC_ERR_SYM_F 32 16,
    "link_error_recovery" IB_PC_LINK_RECOVERS_F 48 8,
    "link_downed" IB_PC_LINK_DOWNED_F 56 8,
    "port_rcv_errors" IB_PC_ERR_RCV_F 64 16,
    "port_rcv_remote_physical_errors" IB_PC_ERR_PHYSRCV_F 80 16,
    "port_rcv_switch_relay_errors" IB_PC_ERR_SWITCH_REL_F 96 16,
    "port_xmit_discards" IB_PC_XMT_DISCARDS_F 112 16,
    "port_xmit_constraint_errors" IB_PC_ERR_XMTCONSTR_F 128 8,
    "port_rcv_constraint_errors" IB_PC_ERR_RCVCONSTR_F 136 8,
    "local_link_integrity_errors" IB_PC_ERR_LOCALINTEG_F 152 4,
    "excessive_buffer_overrun_errors" IB_PC_ERR_EXCESS_OVR_F 156 4,
    "VL15_dropped" IB_PC_VL15_DROPPED_F 176 16,
};

pub const TRAFFIC: &Layout = layout! {
    "port_xmit_data" IB_PC_XMT_BYTES_F 192 32,
    "port_rcv_data" IB_PC_RCV_BYTES_F 224 32,
    "port_xmit_packets" IB_PC_XMT_PKTS_F 256 32,
    "port_rcv_packets" IB_PC_RCV_PKTS_F 288 32,
};

pub const WAIT: &Layout = layout! { "port_xmit_wait" IB_PC_XMT_WAIT_F 320 32, };

/// Of PortCountersExtended.
pub const WIDE_TRAFFIC: &Layout = layout! {
    "port_xmit_data" IB_PC_EXT_XMT_BYTES_F 64 64,
    "port_rcv_data" IB_PC_EXT_RCV_BYTES_F 128 64,
    "port_xmit_packets" IB_PC_EXT_XMT_PKTS_F 192 64,
    "port_rcv_packets" IB_PC_EXT_RCV_PKTS_F 256 64,
};

pub const WIDE_ERRORS: &Layout = layout! {
    "symbol_error" IB_PC_EXT_ERR_SYM_F 576 64,
    "link_error_recovery" IB_PC_EXT_LINK_RECOVERS_F 640 64,
    "link_downed" IB_PC_EXT_LINK_DOWNED_F 704 64,
    "port_rcv_errors" IB_PC_EXT_ERR_RCV_F 768 64,
    "port_rcv_remote_physical_errors" IB_PC_EXT_ERR_PHYSRCV_F 832 64,
    "port_rcv_switch_relay_errors" IB_PC_EXT_ERR_SWITCH_REL_F 896 64,
    "port_xmit_discards" IB_PC_EXT_XMT_DISCARDS_F 960 64,
    "port_xmit_constraint_errors" IB_PC_EXT_ERR_XMTCONSTR_F 1024 64,
    "port_rcv_constraint_errors" IB_PC_EXT_ERR_RCVCONSTR_F 1088 64,
    "local_link_integrity_errors" IB_PC_EXT_ERR_LOCALINTEG_F 1152 64,
    "excessive_buffer_overrun_errors" IB_PC_EXT_ERR_EXCESS_OVR_F 1216 64,
    "VL15_dropped" IB_PC_EXT_VL15_DROPPED_F 1280 64,
};

pub const WIDE_WAIT: &Layout = layout! { "port_xmit_wait" IB_PC_EXT_XMT_WAIT_F 1344 64, };

/// Of PortRcvErrorDetails.
pub const DETAILS: &Layout = layout! {
    "port_local_physical_errors" IB_PC_RCV_LOCAL_PHY_ERR_F 32 16,
    "port_malformed_packet_errors" IB_PC_RCV_MALFORMED_PKT_ERR_F 48 16,
    "port_buffer_overrun_errors" IB_PC_RCV_BUF_OVR_ERR_F 64 16,
    "port_dlid_mapping_errors" IB_PC_RCV_DLID_MAP_ERR_F 80 16,
    "port_vl_mapping_errors" IB_PC_RCV_VL_MAP_ERR_F 96 16,
    "port_looping_errors" IB_PC_RCV_LOOPING_ERR_F 112 16,
};

/// Of PortExtendedSpeedsCounters, while Reed-Solomon correction is on.
pub const FEC: &Layout = layout! {
    "fec_correctable_blocks" IB_PESC_PORT_FEC_CORR_BLOCK_CTR_F 1120 32,
    "fec_uncorrectable_blocks" IB_PESC_PORT_FEC_UNCORR_BLOCK_CTR_F 1152 32,
    "fec_corrected_symbols" IB_PESC_PORT_FEC_CORR_SYMBOL_CTR_F 1184 32,
};

pub fn all() -> impl Iterator<Item = Field> {
    let layouts = [ERRORS, TRAFFIC, WAIT, WIDE_TRAFFIC, WIDE_ERRORS, WIDE_WAIT, DETAILS, FEC];
    NAMED.iter().copied().chain(layouts.into_iter().flatten().map(|(_, field)| *field))
}
