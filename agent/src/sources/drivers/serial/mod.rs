//! Sniffers on a serial port. Each firmware implements `SerialProtocol`.

mod device_clock;
mod driver;
pub(super) mod hdlc;
pub(super) mod nrf;
pub(super) mod openwsn;
pub(super) mod protocol;
pub(super) mod sensniff;
pub(super) mod spinel;

use self::driver::SerialDriver;
use super::driver::Driver;
use crate::error::InputError;
use crate::sources::spec::Firmware;

pub(super) fn open_driver(
    firmware: Firmware,
    path: &str,
    baud_rate: Option<u32>,
    channel: Option<u16>,
) -> Result<Box<dyn Driver>, InputError> {
    Ok(match firmware {
        Firmware::Sensniff => Box::new(SerialDriver::open(sensniff::Sensniff, path, baud_rate, channel)?),
        Firmware::Nrf => Box::new(SerialDriver::open(nrf::Nrf::default(), path, baud_rate, channel)?),
        Firmware::OpenWsn => Box::new(SerialDriver::open(openwsn::OpenWsn, path, baud_rate, channel)?),
        Firmware::Spinel => Box::new(SerialDriver::open(spinel::Spinel::default(), path, baud_rate, channel)?),
    })
}
