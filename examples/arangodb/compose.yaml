# One ArangoDB server that only this machine can reach. Compose reads the password from .env.
services:
  arangodb:
    image: arangodb:3.12
    restart: unless-stopped
    environment:
      ARANGO_ROOT_PASSWORD: ${ARANGO_PASSWORD:?Copy .env.sample to .env and set ARANGO_PASSWORD}
    ports:
      - "127.0.0.1:8529:8529"
    volumes:
      - data:/var/lib/arangodb3

volumes:
  data:
