"""What bin/gpu-check does. All but `pack` run on the standard library, before anything is unpacked."""
