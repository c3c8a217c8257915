"""Pictures of this plugin's results. Only the render hook imports them."""
