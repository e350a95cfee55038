"""The parts of a light curve's model: the map, the components, the noise, the orbit and their priors."""
