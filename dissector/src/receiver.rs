//! Decodes frames for a node of the network, which knows its ASN and cannot wait for later frames.

use frame::Timestamp;

use crate::DissectorConfig;
use crate::packet::{Address, Bytes, Layer, Packet, SecurityStatus};
use crate::protocols::{Decoder, FrameInfo, LinkEndpoints, PacketBytes, mac, sixp};
use crate::security::{Keyring, SecuredFrame};

/// A frame whose MAC layer and 6P message are decoded.
pub struct ReceivedFrame {
    pub packet: Packet,
    /// The plaintext after the IEs of a data frame.
    payload: Vec<u8>,
}

/// The keys, compression contexts and reassembly buffers of one node.
pub struct FrameReceiver {
    keyring: Keyring,
    decoder: Decoder,
    frame_count: u64,
}

impl FrameReceiver {
    pub fn new(config: &DissectorConfig) -> Self {
        Self { keyring: Keyring::new(&config.keys), decoder: Decoder::new(config), frame_count: 0 }
    }

    /// Decodes a MAC frame without its FCS. Without `asn`, only an EB can be verified. `default_sender` is the sender
    /// of a frame that has no source address.
    pub fn decode_frame(&mut self, bytes: &[u8], asn: Option<u64>, default_sender: Option<Address>) -> ReceivedFrame {
        self.frame_count += 1;
        let mut packet = Packet { number: self.frame_count, raw: Bytes(bytes.to_vec()), ..Packet::default() };
        let mut layout = mac::decode_frame(&mut packet);
        let asn = asn.or_else(|| packet.eb.as_ref()?.asn);
        let mut plaintext = None;
        if let Some(mac) = &mut packet.mac {
            mac.sender = mac.src.or(default_sender);
            if let (Some(header), Some(private_range)) = (&mut mac.security, layout.private_payload.clone()) {
                let sender = mac.sender.and_then(Address::extended);
                let secured =
                    SecuredFrame { bytes, private_range, header, sender, destination: None, short_sender: None };
                // A TSCH receiver puts the ASN in the nonce, whatever the header declares.
                let mic_match = self
                    .keyring
                    .verify_with_nonce(&secured, crate::packet::NonceFormat::Asn, asn)
                    .filter(|_| header.mic_size() > 0);
                header.status = if mic_match.is_some() { SecurityStatus::Verified } else { SecurityStatus::BadMic };
                plaintext = mic_match.map(|mic_match| mic_match.plaintext).filter(|_| layout.needs_decryption());
            }
        }
        if let Some(plaintext) = &plaintext {
            layout.read_body(&mut packet, plaintext);
        }
        let plaintext = plaintext.as_deref().unwrap_or(bytes);
        if let Some(range) = layout.sixp {
            packet.sixp = sixp::read_message(&plaintext[range], |_| None, &mut packet.errors);
        }
        ReceivedFrame { packet, payload: plaintext[layout.payload].to_vec() }
    }

    /// Adds the layers above the MAC to `frame.packet`. Returns the bytes of the IPv6 packet that the frame completes,
    /// unless its headers are malformed. Elided addresses are derived from `link_addresses`, a source and a destination.
    pub fn decode_payload(
        &mut self,
        frame: &mut ReceivedFrame,
        time: Timestamp,
        link_addresses: [Address; 2],
    ) -> Option<PacketBytes> {
        let ([src, dst], packet) = (link_addresses.map(Some), &mut frame.packet);
        packet.time = time;
        let info =
            FrameInfo { endpoints: LinkEndpoints { src, dst }, ..FrameInfo::from_packet(packet, &frame.payload)? };
        self.decoder.packet_bytes = Some(PacketBytes::default());
        self.decoder.decode_lowpan(&info, &frame.payload, packet);
        self.decoder.notices.clear();
        let has_header_error =
            packet.errors.iter().any(|error| matches!(error.layer, Layer::Lowpan | Layer::Lorh | Layer::Ipv6));
        self.decoder.packet_bytes.take().filter(|_| packet.ipv6.is_some() && !has_header_error)
    }
}
