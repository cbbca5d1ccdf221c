package muster;

import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.cloud.client.loadbalancer.LoadBalancerClient;
import org.springframework.cloud.client.loadbalancer.LoadBalancerInterceptor;
import org.springframework.http.client.HttpComponentsClientHttpRequestFactory;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Answers calls, and passes them on through Spring Cloud LoadBalancer. A gateway has routes of its own. */
@RestController
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
class Routes {
    private final String port;
    private final RestClient balanced;

    Routes(@Value("${server.port}") String port, LoadBalancerClient balancer) {
        this.port = port;
        // A retry would hide a request that went to a stopped instance.
        var http = HttpClients.custom().disableAutomaticRetries().build();
        balanced = RestClient.builder()
                .requestFactory(new HttpComponentsClientHttpRequestFactory(http))
                .requestInterceptor(new LoadBalancerInterceptor(balancer))
                .build();
    }

    @GetMapping("/port")
    String port() {
        return port;
    }

    @GetMapping("/{app}/port")
    String call(@PathVariable String app) {
        return balanced.get().uri("http://" + app + "/port").retrieve().body(String.class);
    }
}
