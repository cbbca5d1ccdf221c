package muster;

import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RestController;

/** Lets a test make the health endpoint say DOWN while the heartbeats go on. */
@RestController
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
class Sickness implements HealthIndicator {
    private volatile boolean sick;

    @PutMapping("/sick/{sick}")
    void set(@PathVariable boolean sick) {
        this.sick = sick;
    }

    @Override
    public Health health() {
        return (sick ? Health.down() : Health.up()).build();
    }
}
