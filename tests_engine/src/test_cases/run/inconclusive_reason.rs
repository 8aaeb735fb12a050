//! Why a missing packet or a false assertion does not prove a violation.

use dissector::Address;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum InconclusiveReason {
    #[error("the sniffer may have missed frames")]
    PossibleLoss,
    #[error("the sniffer may have missed frames since the saved packet, so the two packets may be unrelated")]
    LossSinceSave,
    #[error("the sniffer may have missed frames, so the network model may be out of date")]
    StaleModel,
    #[error("the frame is truncated or not decrypted")]
    UndecodedFrame,
    #[error("the capture has no FCS and shows signs of damaged frames")]
    PossibleDamage,
    #[error("some frames are truncated or not decrypted")]
    UndecodedFrames,
    #[error("no packet had the values that `{condition}` reads")]
    MissingValues { condition: String },
    #[error("{address} (role `{role}`) is not in the capture")]
    UnknownNode { address: Address, role: String },
    #[error("the role `{role}` is not bound: set it with --role")]
    UnboundRole { role: String },
    #[error("no captured node matches the value of the role `{role}`")]
    UnmatchedRole { role: String },
    #[error("no network was captured")]
    NoNetwork,
    #[error("the test applies only to a TSCH network")]
    NotTsch,
}
