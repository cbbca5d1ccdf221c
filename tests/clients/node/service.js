// A service on eureka-js-client, driven as ../README.md describes.
const readline = require('node:readline');
const { Eureka } = require('eureka-js-client');

const [url, app, port, lease] = process.argv.slice(2);

const client = new Eureka({
  instance: {
    app,
    instanceId: `127.0.0.1:${app}:${port}`,
    hostName: '127.0.0.1',
    ipAddr: '127.0.0.1',
    port: { $: port, '@enabled': true },
    vipAddress: app,
    dataCenterInfo: { '@class': 'com.netflix.appinfo.InstanceInfo$DefaultDataCenterInfo', name: 'MyOwn' },
    leaseInfo: { renewalIntervalInSecs: 1, durationInSecs: Number(lease) },
  },
  eureka: {
    serviceUrls: { default: url.split(',').map((each) => `${each}apps/`) },
    heartbeatInterval: 1000,
    registryFetchInterval: 1000,
    fetchMetadata: false,
  },
});

function exitOn(error) {
  if (error) {
    console.error(error);
    process.exit(1);
  }
}

function answer(name) {
  const addresses = client.getInstancesByAppId(name).map((each) => `${each.hostName}:${each.port.$}`);
  console.log(`found ${addresses.join(' ')}`);
}

client.start((error) => {
  exitOn(error);
  readline.createInterface({ input: process.stdin }).on('line', answer).on('close', () => client.stop(exitOn));
});
