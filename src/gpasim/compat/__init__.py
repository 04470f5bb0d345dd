"""Every use of a private name of asyncio, anyio or pytest. Nothing here knows of gpasim."""
