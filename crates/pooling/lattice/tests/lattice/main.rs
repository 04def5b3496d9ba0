mod flint;
mod fv;
mod products;
mod rtl;
mod sampler;
mod timing;

fn seeded(seed: u8) -> priviot_lattice::Random {
    priviot_lattice::Random::from_seed(&[seed; 32])
}
